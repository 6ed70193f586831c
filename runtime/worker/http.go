//go:build js && wasm

package worker

import (
	"cmp"
	"context"
	"syscall/js"
)

// A Request is an HTTP request with its whole body. This package does not use net/http, which would more than
// double a Worker's size.
type Request struct {
	Method, URL string
	Header      map[string]string // with names in lower case
	Body        []byte            // of an incoming request, at most 1 MB
}

// A Response is an HTTP response with its whole body.
type Response struct {
	Status int // 200 by default
	Header map[string]string
	Body   []byte
}

// Fetch makes an HTTP request, as the handler of an external effect does. The default method is GET.
func (Env) Fetch(ctx context.Context, r Request) (Response, error) {
	// If ctx ends first, this aborts the request.
	controller := js.Global().Get("AbortController").New()
	defer controller.Call("abort")

	method := cmp.Or(r.Method, "GET")
	v, err := await(ctx, host, "fetch", r.URL, method, headerToJS(r.Header), toJS(r.Body), controller.Get("signal"))
	if err != nil {
		return Response{}, err
	}
	return Response{
		Status: v.Get("status").Int(),
		Header: headerFromJS(v.Get("header")),
		Body:   fromJS(v.Get("body")),
	}, nil
}

func requestFromJS(v js.Value) Request {
	return Request{
		Method: v.Get("method").String(),
		URL:    v.Get("url").String(),
		Header: headerFromJS(v.Get("header")),
		Body:   fromJS(v.Get("body")),
	}
}

func (r Response) toJS() any {
	return map[string]any{"status": cmp.Or(r.Status, 200), "header": headerToJS(r.Header), "body": toJS(r.Body)}
}

// headerToJS returns a header as the loader takes it: as an array of pairs of a name and a value.
func headerToJS(header map[string]string) []any {
	pairs := []any{}
	for name, value := range header {
		pairs = append(pairs, []any{name, value})
	}
	return pairs
}

func headerFromJS(pairs js.Value) map[string]string {
	header := map[string]string{}
	for i := range pairs.Length() {
		pair := pairs.Index(i)
		header[pair.Index(0).String()] = pair.Index(1).String()
	}
	return header
}

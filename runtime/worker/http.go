//go:build js && wasm

package worker

import (
	"cmp"
	"context"
	"syscall/js"
)

// A Request is an HTTP request, read whole. Package net/http would more than double a Worker's size.
type Request struct {
	Method, URL string
	Header      map[string]string // with names in lower case
	Body        []byte            // of an incoming request, at most 1 MB
}

// A Response is an HTTP response, read whole.
type Response struct {
	Status int // 200 by default
	Header map[string]string
	Body   []byte
}

// Fetch makes an HTTP request, for an external effect.
func (Env) Fetch(ctx context.Context, r Request) (Response, error) {
	abort := js.Global().Get("AbortController").New()
	defer abort.Call("abort")
	v, err := await(ctx, host, "fetch", r.URL, cmp.Or(r.Method, "GET"), headerToJS(r.Header), toJS(r.Body), abort.Get("signal"))
	if err != nil {
		return Response{}, err
	}
	return Response{v.Get("status").Int(), headerFromJS(v.Get("header")), fromJS(v.Get("body"))}, nil
}

func requestFromJS(v js.Value) Request {
	return Request{v.Get("method").String(), v.Get("url").String(), headerFromJS(v.Get("header")), fromJS(v.Get("body"))}
}

func (r Response) toJS() any {
	return map[string]any{"status": cmp.Or(r.Status, 200), "header": headerToJS(r.Header), "body": toJS(r.Body)}
}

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
		header[pairs.Index(i).Index(0).String()] = pairs.Index(i).Index(1).String()
	}
	return header
}

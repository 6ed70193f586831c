//go:build js && wasm

package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"syscall/js"
	"unicode/utf8"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/cflimits"
)

// Env gives access to the Worker's bindings.
type Env struct{}

// Var returns a text variable or a secret, or "" if there is none.
func (Env) Var(name string) string {
	if v := current.Get(name); v.Type() == js.TypeString {
		return v.String()
	}
	return ""
}

// Value returns any binding, for use with syscall/js.
func (Env) Value(name string) js.Value { return current.Get(name) }

func binding(name string) (js.Value, error) {
	v := current.Get(name)
	if !v.Truthy() {
		return v, fmt.Errorf("worker: there is no binding %s; add it to the wrangler file", name)
	}
	return v, nil
}

// Queues returns the broker of the Worker's queue bindings.
func (Env) Queues() Queues { return Queues{} }

// Queues sends to each queue through its [Binding].
type Queues struct {
	// JSON sends with the content type json in place of text, so that a JavaScript consumer gets
	// an object. Integers past 2^53 are then rounded, and with them their keys.
	JSON bool
}

// Anonymous implements [driver.Anonymous].
func (Queues) Anonymous() {}

// Subscribe fails: Cloudflare pushes messages to a Worker.
func (Queues) Subscribe(context.Context, driver.Consumer) (driver.Subscription, error) {
	return nil, fmt.Errorf("worker: a Worker cannot fetch messages; pass its consumers to Serve")
}

// Send implements [driver.Sender].
func (qs Queues) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	queue, err := binding(Binding(q.Name))
	if err != nil {
		return err
	}
	for part := range cflimits.Split(batch) {
		msgs := make([]any, len(part))
		for i, m := range part {
			var body any
			contentType := "text"
			switch {
			case !utf8.Valid(m.Body):
				body, contentType = toJS(m.Body), "bytes"
			case qs.JSON && json.Valid(m.Body):
				body, contentType = js.Global().Get("JSON").Call("parse", string(m.Body)), "json"
			default:
				body = string(m.Body)
			}
			msgs[i] = map[string]any{"body": body, "contentType": contentType, "delaySeconds": cflimits.Seconds(m.Delay)}
		}
		if _, err := await(ctx, queue, "sendBatch", msgs); err != nil {
			return err
		}
	}
	return nil
}

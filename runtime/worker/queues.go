//go:build js && wasm

package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"syscall/js"
	"unicode/utf8"

	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/runtime/driver"
)

// Queues returns the broker of the Worker's queue bindings.
func (Env) Queues() Queues { return Queues{} }

// Queues sends to each queue through its [Binding].
type Queues struct {
	// JSON sends with the content type json in place of text, so that a JavaScript consumer gets
	// an object. Integers past 2^53 are then rounded, and with them their keys.
	JSON bool
}

var _ driver.Checker = Queues{}

// Anonymous implements [driver.Anonymous].
func (Queues) Anonymous() {}

// Subscribe fails: Cloudflare pushes messages to a Worker.
func (Queues) Subscribe(context.Context, driver.Consumer) (driver.Subscription, error) {
	err := errors.New("worker: a Worker cannot fetch messages; pass its consumers to Serve")
	return nil, driver.Mark(err, driver.ErrMisconfigured)
}

// Check implements [driver.Checker].
func (Queues) Check(_ driver.Queue, batch []driver.Outgoing) error {
	if err := cflimits.CheckSizes(batch); err != nil {
		return fmt.Errorf("worker: %w", err)
	}
	return nil
}

// Send implements [driver.Sender].
func (qs Queues) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	if err := qs.Check(q, batch); err != nil {
		return err
	}
	for part := range cflimits.Split(batch) {
		requests := make([]any, len(part))
		for i, m := range part {
			requests[i] = qs.request(m)
		}
		if err := sendBatch(ctx, q, requests); err != nil {
			return err
		}
	}
	return nil
}

// request returns one message as sendBatch takes it.
func (qs Queues) request(m driver.Outgoing) map[string]any {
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
	request := map[string]any{"body": body, "contentType": contentType}
	if m.Delay > 0 { // Any value, also 0, overrides the queue's own delay.
		request["delaySeconds"] = cflimits.Seconds(m.Delay)
	}
	return request
}

func sendBatch(ctx context.Context, q driver.Queue, requests []any) error {
	queue, err := binding(Binding(q.Name), "queue", "sendBatch")
	if err != nil {
		return err
	}
	if _, err := await(ctx, queue, "sendBatch", requests); err != nil {
		return markSendError(err)
	}
	return nil
}

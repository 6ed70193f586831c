//go:build js && wasm

package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"syscall/js"
	"time"
	"unicode/utf8"

	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/runtime/driver"
)

// Queues returns the broker of the Worker's queue bindings.
func (Env) Queues() Queues { return Queues{} }

// Queues is the Broker of a Worker's runtime.Config. It sends to each queue through the binding that [Binding] names.
type Queues struct {
	// JSON sends with the content type json in place of text, so that a JavaScript consumer gets
	// an object. Integers past 2^53 are then rounded, which changes the keys that are made of them.
	JSON bool
}

var _ driver.Checker = Queues{}

// Anonymous implements [driver.Anonymous]: Cloudflare gives each message an id of its own.
func (Queues) Anonymous() {}

// Subscribe always fails, because Cloudflare pushes messages to a Worker. Pass consumers to [Serve].
func (Queues) Subscribe(context.Context, driver.Consumer) (driver.Subscription, error) {
	err := errors.New("worker: a Worker cannot fetch messages; pass its consumers to Serve")
	return nil, driver.Mark(err, driver.ErrMisconfigured)
}

// Check implements [driver.Checker]. It refuses a body that is too large, a user's header, and a message for
// a queue with order_by.
func (Queues) Check(q driver.Queue, batch []driver.Outgoing) error {
	if err := cmp.Or(cflimits.CheckHeaders(q, batch), cflimits.CheckSizes(batch)); err != nil {
		return fmt.Errorf("worker: %w", err)
	}
	return nil
}

// DelayLimit implements [driver.DelayLimiter]. A Worker cannot see its plan, so the limit is half of the retention
// that the queue has on the Free plan.
func (Queues) DelayLimit(_ context.Context, q driver.Queue) time.Duration {
	return cflimits.DelayLimit(cflimits.CertainRetention(q))
}

// Send implements [driver.Sender].
func (qs Queues) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	if err := qs.Check(q, batch); err != nil {
		return err
	}
	if err := cflimits.CheckDelays(q.Retention, batch); err != nil {
		return fmt.Errorf("worker: %w", err)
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

// request returns one message as the binding's sendBatch takes it.
func (qs Queues) request(m driver.Outgoing) map[string]any {
	var request map[string]any
	switch {
	case !utf8.Valid(m.Body):
		request = map[string]any{"contentType": "bytes", "body": toJS(m.Body)}
	case qs.JSON && json.Valid(m.Body):
		parsed := js.Global().Get("JSON").Call("parse", string(m.Body))
		request = map[string]any{"contentType": "json", "body": parsed}
	default:
		request = map[string]any{"contentType": "text", "body": string(m.Body)}
	}
	if m.Delay > 0 { // Any value, also 0, overrides the queue's own delay.
		request["delaySeconds"] = cflimits.Seconds(m.Delay)
	}
	return request
}

// sendCopies sends copies of messages, by the rules of [cflimits.Policy.SendCopies].
func sendCopies(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	requests := make([]any, len(batch))
	for i, m := range batch {
		request := Queues{JSON: false}.request(m)
		request["delaySeconds"] = cflimits.Seconds(m.Delay)
		requests[i] = request
	}
	return sendBatch(ctx, q, requests)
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

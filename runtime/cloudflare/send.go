package cloudflare

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/runtime/driver"
)

// An outgoing is a message as the API takes it.
type outgoing struct {
	Body         any    `json:"body"`
	ContentType  string `json:"content_type"`
	DelaySeconds *int   `json:"delay_seconds,omitempty"` // Any value, also 0, overrides the queue's own delay.
}

// Check implements [driver.Checker]. It refuses a body that is too large or is not UTF-8, a user's header,
// and a message for a queue with order_by.
func (b *Broker) Check(q driver.Queue, batch []driver.Outgoing) error {
	if err := cflimits.CheckHeaders(q, batch); err != nil {
		return fmt.Errorf("cloudflare: %w", err)
	}
	return checkBodies(batch)
}

func checkBodies(batch []driver.Outgoing) error {
	if err := cflimits.CheckSizes(batch); err != nil {
		return fmt.Errorf("cloudflare: %w", err)
	}
	for _, m := range batch {
		if !utf8.Valid(m.Body) {
			err := errors.New("cloudflare: the HTTP API takes only bodies that are UTF-8")
			return driver.Mark(err, driver.ErrRejected)
		}
	}
	return nil
}

// DelayLimit implements [driver.DelayLimiter]. It is half of the queue's retention, and at most 24 hours.
func (b *Broker) DelayLimit(_ context.Context, q driver.Queue) time.Duration {
	return cflimits.DelayLimit(cmp.Or(b.api.knownRetention(b.rename(q.Name)), cflimits.CertainRetention(q)))
}

// checkDelays returns an error if the queue would delete a message before it is due.
func (b *Broker) checkDelays(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	check := func() error {
		return cflimits.CheckDelays(cmp.Or(b.api.knownRetention(b.rename(q.Name)), q.Retention), batch)
	}
	if check() == nil {
		return nil
	}
	// Only fresh settings may refuse a message, as the retention may have been raised.
	if _, err := b.api.listQueues(ctx); err != nil {
		return err
	}
	if err := check(); err != nil {
		return fmt.Errorf("cloudflare: %w", err)
	}
	return nil
}

// Send implements [driver.Sender].
func (b *Broker) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	if err := b.Check(q, batch); err != nil {
		return err
	}
	if err := b.checkDelays(ctx, q, batch); err != nil {
		return err
	}
	for part := range cflimits.Split(batch) {
		msgs := make([]outgoing, len(part))
		for i, m := range part {
			msgs[i] = b.encode(m)
		}
		r := sendRequest(msgs)
		// A message that is sent twice has the same key both times, unless the key is its id.
		r.repeatable = !q.KeyedByID
		if err := b.api.post(ctx, b.rename(q.Name), r, nil); err != nil {
			return err
		}
	}
	return nil
}

func (b *Broker) encode(m driver.Outgoing) outgoing {
	msg := outgoing{Body: string(m.Body), ContentType: "text"}
	if b.asJSON && json.Valid(m.Body) {
		msg.Body = json.RawMessage(m.Body)
		msg.ContentType = "json"
	}
	if m.Delay > 0 {
		msg.DelaySeconds = new(cflimits.Seconds(m.Delay))
	}
	return msg
}

// copyRequest returns the request that sends copies of messages, by the rules of [cflimits.Policy.SendCopies].
func copyRequest(batch []driver.Outgoing) request {
	msgs := make([]outgoing, len(batch))
	for i, m := range batch {
		msgs[i] = outgoing{Body: string(m.Body), ContentType: "text", DelaySeconds: new(cflimits.Seconds(m.Delay))}
	}
	r := sendRequest(msgs)
	r.repeatable = true
	return r
}

func sendRequest(msgs []outgoing) request {
	if len(msgs) == 1 {
		return request{path: "/messages", body: msgs[0], hasMessages: true}
	}
	return request{path: "/messages/batch", body: map[string]any{"messages": msgs}, hasMessages: true}
}

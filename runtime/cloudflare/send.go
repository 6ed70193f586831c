package cloudflare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/runtime/driver"
)

type outgoing struct {
	Body         any    `json:"body"`
	ContentType  string `json:"content_type"`
	DelaySeconds *int   `json:"delay_seconds,omitempty"` // Any value, also 0, overrides the queue's own delay.
}

// Check implements [driver.Checker].
func (b *Broker) Check(_ driver.Queue, batch []driver.Outgoing) error {
	if err := cflimits.CheckSizes(batch); err != nil {
		return fmt.Errorf("cloudflare: %w", err)
	}
	for _, m := range batch {
		if !utf8.Valid(m.Body) {
			return driver.Mark(errors.New("cloudflare: the HTTP API takes only bodies that are UTF-8"), driver.ErrRejected)
		}
	}
	return nil
}

// Send implements [driver.Sender].
func (b *Broker) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	if err := b.Check(q, batch); err != nil {
		return err
	}
	for part := range cflimits.Split(batch) {
		msgs := make([]outgoing, len(part))
		for i, m := range part {
			msgs[i] = outgoing{Body: string(m.Body), ContentType: "text"}
			if b.asJSON && json.Valid(m.Body) {
				msgs[i].Body, msgs[i].ContentType = json.RawMessage(m.Body), "json"
			}
			if m.Delay > 0 {
				msgs[i].DelaySeconds = new(cflimits.Seconds(m.Delay))
			}
		}
		r := publish(msgs)
		r.repeatable = !q.KeyedByID // A second copy has the same key, unless the key is its id.
		if err := b.post(ctx, b.rename(q.Name), r, nil); err != nil {
			return err
		}
	}
	return nil
}

// copies returns the request that sends fetched messages again. They go as text, so that no number in a
// key is rounded, and with a delay even if it is 0, as they have waited for the queue's own.
func copies(batch []driver.Outgoing) request {
	msgs := make([]outgoing, len(batch))
	for i, m := range batch {
		msgs[i] = outgoing{Body: string(m.Body), ContentType: "text", DelaySeconds: new(cflimits.Seconds(m.Delay))}
	}
	r := publish(msgs)
	r.repeatable = true
	return r
}

func publish(msgs []outgoing) request {
	if len(msgs) == 1 {
		return request{path: "/messages", body: msgs[0], sends: true}
	}
	return request{path: "/messages/batch", body: map[string]any{"messages": msgs}, sends: true}
}

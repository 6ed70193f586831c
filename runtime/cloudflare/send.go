package cloudflare

import (
	"context"
	"encoding/json"
	"errors"
	"unicode/utf8"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/cflimits"
)

type outgoing struct {
	Body         any    `json:"body"`
	ContentType  string `json:"content_type"`
	DelaySeconds int    `json:"delay_seconds"`
}

// Send implements [driver.Sender].
func (b *Broker) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	for part := range cflimits.Split(batch) {
		msgs := make([]outgoing, len(part))
		for i, m := range part {
			msgs[i] = outgoing{string(m.Body), "text", cflimits.Seconds(m.Delay)}
			switch {
			case !utf8.Valid(m.Body):
				return errors.New("cloudflare: the HTTP API takes only bodies that are UTF-8")
			case b.asJSON && json.Valid(m.Body):
				msgs[i].Body, msgs[i].ContentType = json.RawMessage(m.Body), "json"
			}
		}
		// A second copy has the same key, unless the key is its id.
		r := request{path: "/messages/batch", body: map[string]any{"messages": msgs}, repeatable: !q.KeyedByID}
		if len(msgs) == 1 {
			r.path, r.body = "/messages", msgs[0]
		}
		if err := b.post(ctx, b.rename(q.Name), r, nil); err != nil {
			return err
		}
	}
	return nil
}

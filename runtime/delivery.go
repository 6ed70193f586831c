package runtime

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/handler"
	"github.com/qgen-go/qgen/runtime/internal/reserved"
)

// A Tx is the transaction that holds a message's claim. What a handler writes through it commits
// together with the claim, or not at all.
//
// It has sqlx's query methods, fits sqlc's DBTX, and is a [Sender]. It cannot commit or roll back,
// and every call fails once the transaction has ended.
type Tx = driver.Tx

// A Delivery is what a handler knows of the message beside its content.
type Delivery struct {
	// Key is the idempotency key. It is safe as an HTTP header, and at most 200 bytes.
	// An external handler passes it on to the system that it calls.
	Key       string
	Attempt   int       // 1 for the first; a crash or an outage mostly does not count
	ID        string    // the broker's id for the message; a duplicate has another
	Timestamp time.Time // when the broker accepted this copy; a relay or a redrive starts it again
	Body      []byte    // as it arrived
	Queue     string    // the queue's name in the spec; for a topic, that of the subscribing queue
	Message   string    // the message's name in the spec, such as OrderPlaced

	header map[string]string // is shared with the broker's message, and never changed
	commit func(context.Context, func(Tx) error) error
	batch  []handler.Info
}

func newDelivery(info handler.Info) Delivery {
	return Delivery{
		Key:       info.Key,
		Attempt:   info.Attempt,
		ID:        info.ID,
		Timestamp: info.Timestamp,
		Body:      info.Body,
		Queue:     info.Queue,
		Message:   info.Name,
		header:    info.Header,
		commit:    info.Commit,
		batch:     info.Batch,
	}
}

func newDeliveries(infos []handler.Info) []Delivery {
	deliveries := make([]Delivery, len(infos))
	for i := range infos {
		deliveries[i] = newDelivery(infos[i])
	}
	return deliveries
}

// Batch is for a [Middleware]. It returns the deliveries of the call that the middleware runs around: d itself,
// unless that is a call of a batch handler with several messages. Then d has only Queue, Message and the headers,
// which are the same for all of them.
func (d Delivery) Batch() []Delivery {
	if d.batch == nil {
		return []Delivery{d}
	}
	return newDeliveries(d.batch)
}

// Header returns the value of the header with the given name, in any case, or "" if the message has none.
// It does not show the headers that qgen reserves for itself, such as traceparent.
func (d Delivery) Header(name string) string {
	name = strings.ToLower(name)
	if reserved.Header(name) {
		return ""
	}
	if value, ok := d.header[name]; ok {
		return value
	}

	// A sender that is not qgen may use capitals. Of several spellings, the first in byte order counts.
	var found, value string
	for spelling, v := range d.header {
		if strings.EqualFold(spelling, name) && (found == "" || spelling < found) {
			found, value = spelling, v
		}
	}
	return value
}

// WithHeader returns a copy of d that has the given header. It is for a test that calls a handler or a
// [Middleware] directly.
func (d Delivery) WithHeader(name, value string) Delivery {
	header := make(map[string]string, len(d.header)+1)
	maps.Copy(header, d.header)
	header[strings.ToLower(name)] = value
	d.header = header
	return d
}

// Commit records the outcome of an external effect: what fn writes and sends commits together with
// the mark that the key is done. If another run has marked it first, fn is not called.
//
// Call it once, after the effect. When it returns nil the message will be acked, and when it
// fails the attempt has failed, whatever the handler goes on to return.
//
// The effect has happened by then, so Commit and the calls on its tx go on when the handler's context
// has ended. It waits out an outage, and calls fn again if one has ended the transaction.
func (d Delivery) Commit(ctx context.Context, fn func(tx Tx) error) error {
	if d.commit == nil {
		return errors.New("qgen: Delivery.Commit is for a handler with effect: external, called by the runtime")
	}
	return d.commit(ctx, fn)
}

package cloudflare_test

import (
	"testing"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/cloudflare/internal/fake"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/internal/testspec"
)

func TestOrderIsRefused(t *testing.T) {
	api := fake.New()
	api.AddQueue("ordered-dlq", 100, "")
	api.AddQueue("ordered", 100, "ordered-dlq")
	b := open(t, api)
	db := store(t)
	cfg := runtime.Config{Broker: b, Store: db}
	ordered := testspec.NewOrderedConsumer(testspec.Events(nil))

	const reason = "has order_by, and Cloudflare Queues has no header"
	wantError(t, b.Provision(t.Context(), ordered), reason)
	_, err := b.Subscribe(t.Context(), ordered.Describe(cfg))
	wantError(t, err, reason)
	wantError(t, runtime.Run(t.Context(), cfg, ordered), "order_by")

	tx := db.Pool().MustBeginTx(t.Context(), nil)
	wantError(t, testspec.NewOrderedProducer(cfg.Sender(tx)).SendEvent(t.Context(), testspec.Event{}), "order_by")
	wantError(t, testspec.NewEventsPublisher(cfg.Sender(tx)).PublishEvent(t.Context(), testspec.Event{}), "order_by")
	ok(t, tx.Commit())
	var waiting int
	ok(t, db.Pool().GetContext(t.Context(), &waiting, "SELECT COUNT(*) FROM qgen_messages"))
	storetest.Equal(t, waiting, 0)
}

func TestOnlyTheContextOfATraceIsDropped(t *testing.T) {
	b := open(t, withQueue())
	send := func(m driver.Outgoing) error {
		m.Body = []byte("{}")
		return b.Send(t.Context(), queue, []driver.Outgoing{m})
	}
	ok(t, send(driver.Outgoing{Header: map[string]string{"traceparent": "x"}}))
	wantError(t, send(driver.Outgoing{Header: map[string]string{"tenant": "x"}, NeedsHeader: true}), "has no headers")
	wantError(t, send(driver.Outgoing{Header: map[string]string{driver.OrderHeader: "x"}}), "has order_by")
}

package shop

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/qgen-go/qgen/generator"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A received is one call of a handler.
type received struct {
	msg      any
	delivery runtime.Delivery
}

// An inbox is the handler of every queue. It passes on what it is called with.
type inbox chan received

func (in inbox) put(msg any, d runtime.Delivery) error {
	in <- received{msg: msg, delivery: d}
	return nil
}

func (in inbox) HandleChargeRequested(_ context.Context, _ runtime.Tx, m ChargeRequested, d runtime.Delivery) error {
	return in.put(m, d)
}

func (in inbox) HandleOrderCreated(_ context.Context, _ runtime.Tx, m OrderCreated, d runtime.Delivery) error {
	return in.put(m, d)
}

func (in inbox) HandleOrderUpdated(_ context.Context, _ runtime.Tx, m OrderUpdated, d runtime.Delivery) error {
	return in.put(m, d)
}

func (in inbox) HandleWelcomeEmail(_ context.Context, m WelcomeEmail, d runtime.Delivery) error {
	return in.put(m, d)
}

func (in inbox) HandlePayoutRequested(_ context.Context, m PayoutRequested, d runtime.Delivery) error {
	return in.put(m, d)
}

// startConsumers consumes every queue of a new database until the test ends.
func startConsumers(t *testing.T) (*sqlite.DB, inbox) {
	db, err := sqlite.Open(t.Context(), ":memory:")
	ok(t, err)

	in := make(inbox, 10)
	cfg := runtime.Config{Broker: db, Store: db, Logger: slog.New(slog.DiscardHandler)}
	done := make(chan error)
	go func() {
		done <- runtime.Run(t.Context(), cfg,
			NewPaymentsConsumer(in), NewEmailsConsumer(in), NewPayoutsConsumer(in), NewOrderEventsConsumer(in))
	}()
	t.Cleanup(func() { ok(t, errors.Join(<-done, db.Close())) })
	return db, in
}

// expect checks that the next message to arrive is msg, and that the consumer and qgen validate both give it key.
func (in inbox) expect(t *testing.T, queue, key string, msg any) {
	t.Helper()
	var got received
	select {
	case got = <-in:
	case <-time.After(time.Minute):
		t.Fatal("nothing arrived for", key)
	}
	if got.delivery.Key != key || !reflect.DeepEqual(got.msg, msg) {
		t.Errorf("got %s %+v, want %s %+v", got.delivery.Key, got.msg, key, msg)
	}

	file := filepath.Join(t.TempDir(), "body.json")
	ok(t, os.WriteFile(file, got.delivery.Body, 0o600))
	valid, report, err := generator.Validate("queues.yaml", queue, []string{file})
	if len(valid) != 1 || valid[0].Key != key {
		t.Errorf("qgen validate says %v %v %v", valid, report, err)
	}
}

func TestEachMessageArrivesWithItsKey(t *testing.T) {
	ctx := t.Context()
	db, in := startConsumers(t)

	charge := ChargeRequested{OrderID: 9007199254740993, Amount: 4200, Currency: CurrencyEUR, Note: new("")}
	ok(t, NewPaymentsProducer(db).SendChargeRequested(ctx, charge))
	in.expect(t, "payments", "payments:9007199254740993", charge)

	email := WelcomeEmail{MessageID: "123E4567-E89B-12D3-A456-426614174000", AvatarPNG: []byte{0, 255}}
	ok(t, NewEmailsProducer(db).SendWelcomeEmail(ctx, email, runtime.Delay(time.Millisecond)))
	in.expect(t, "emails", "welcome-123e4567-e89b-12d3-a456-426614174000", email)

	payout := PayoutRequested{SellerID: "a:b", Period: "2026-01-31"}
	ok(t, NewPayoutsProducer(db).SendPayoutRequestedBatch(ctx, []PayoutRequested{payout}))
	in.expect(t, "payouts", "payouts:a%3Ab:2026-01-31", payout)

	events := NewOrderEventsProducer(db)
	order := Order{ID: 7, UpdatedAt: time.Date(2026, 1, 31, 9, 30, 0, 0, time.UTC), FinancialStatus: "voided"}
	ok(t, events.SendOrderCreated(ctx, OrderCreated{Payload: order}))
	order.LineItems = []LineItem{} // A nil list is sent as an empty one.
	in.expect(t, "order-events", "order-events/orders%2Fcreate:7", OrderCreated{Payload: order})

	order.LineItems = []LineItem{{SKU: "A-1", Quantity: 2, Price: "9.90"}}
	order.DeliverOn = new(runtime.DateOf(order.UpdatedAt))
	order.WeightKg = new(0.0)
	order.Attributes = map[string]string{"a": "b"}
	order.Raw = json.RawMessage(`[1]`)
	update := OrderUpdated{Topic: "orders/paid", WebhookID: "w1", Payload: order}
	ok(t, events.SendOrderUpdated(ctx, update))
	in.expect(t, "order-events", "order-events/orders%2Fpaid:w1", update)

	// With the generated struct tags, encoding/json also makes a valid body.
	update.Topic = "orders/updated"
	body, err := json.Marshal(update)
	ok(t, err)
	ok(t, events.SendRaw(ctx, body))
	in.expect(t, "order-events", "order-events/orders%2Fupdated:w1", update)

	// A queue without a consumer can still be sent to.
	ok(t, NewCacheProducer(db).SendCacheInvalidated(ctx, CacheInvalidated{Path: "/"}))
}

func TestValidate(t *testing.T) {
	err := Order{LineItems: []LineItem{{SKU: "lower", Quantity: 1, Price: "1"}}}.Validate()
	if !errors.Is(err, runtime.ErrInvalid) || !strings.HasPrefix(err.Error(), "line_items[0].sku: must match") {
		t.Errorf("got %v", err)
	}
}

func TestSkeletonsFail(t *testing.T) {
	ctx := t.Context()
	var d runtime.Delivery
	for _, err := range []error{
		Payments{}.HandleChargeRequested(ctx, nil, ChargeRequested{}, d),
		Emails{}.HandleWelcomeEmail(ctx, WelcomeEmail{}, d),
		Payouts{}.HandlePayoutRequested(ctx, PayoutRequested{}, d),
	} {
		if err == nil {
			t.Error("a skeleton would ack its message")
		}
	}
}

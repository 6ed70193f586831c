// Package testspec has generated code for tests, with one queue of each kind. Its handler types let a test use a
// function as a handler.
package testspec

//go:generate go tool qgen generate queues.yaml --handlers none

import (
	"context"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/wire"
)

// Transactional is a handler for the queues charges, grouped and once.
type Transactional func(context.Context, runtime.Tx, Order, runtime.Delivery) error

// HandleOrder calls h.
func (h Transactional) HandleOrder(ctx context.Context, tx runtime.Tx, msg Order, d runtime.Delivery) error {
	return h(ctx, tx, msg, d)
}

// Batches is a handler for the queue batched.
type Batches func(context.Context, runtime.Tx, []Order, []runtime.Delivery) error

// HandleOrderBatch calls h.
func (h Batches) HandleOrderBatch(ctx context.Context, tx runtime.Tx, msgs []Order, ds []runtime.Delivery) error {
	return h(ctx, tx, msgs, ds)
}

// External is a handler for the queues emails and payouts.
type External func(context.Context, Order, runtime.Delivery) error

// HandleOrder calls h.
func (h External) HandleOrder(ctx context.Context, msg Order, d runtime.Delivery) error {
	return h(ctx, msg, d)
}

// Ticks is a handler for the queue ticks.
type Ticks func(runtime.Delivery) error

// HandleTick calls h.
func (h Ticks) HandleTick(_ context.Context, _ Tick, d runtime.Delivery) error { return h(d) }

// Events is a handler for the queues ledger, refunds, ordered, ordered-grouped and ordered-continue.
type Events func(context.Context, runtime.Tx, Event, runtime.Delivery) error

// HandleEvent calls h.
func (h Events) HandleEvent(ctx context.Context, tx runtime.Tx, msg Event, d runtime.Delivery) error {
	return h(ctx, tx, msg, d)
}

// HandleRefund calls h with an Event that has the fields of msg.
func (h Events) HandleRefund(ctx context.Context, tx runtime.Tx, msg Refund, d runtime.Delivery) error {
	return h(ctx, tx, Event(msg), d)
}

// EventBatches is a handler for the queue ordered-batched.
type EventBatches func([]Event) error

// HandleEventBatch calls h.
func (h EventBatches) HandleEventBatch(_ context.Context, _ runtime.Tx, msgs []Event, _ []runtime.Delivery) error {
	return h(msgs)
}

// ExternalEvents is a handler for the queue ordered-calls.
type ExternalEvents func(context.Context, Event, runtime.Delivery) error

// HandleEvent calls h.
func (h ExternalEvents) HandleEvent(ctx context.Context, msg Event, d runtime.Delivery) error {
	return h(ctx, msg, d)
}

// Products is a handler for the queues products and products-grouped.
type Products func(context.Context, runtime.Tx, Product, runtime.Delivery) error

// HandleProduct calls h.
func (h Products) HandleProduct(ctx context.Context, tx runtime.Tx, msg Product, d runtime.Delivery) error {
	return h(ctx, tx, msg, d)
}

// SendRaw sends a body to the queue with the given name, without checking it against the schema.
func SendRaw(ctx context.Context, s runtime.Sender, queue, body string) error {
	queues := map[string]*wire.Queue{
		"charges": queueCharges,
		"grouped": queueGrouped,
		"batched": queueBatched,
		"once":    queueOnce,
		"emails":  queueEmails,
		"payouts": queuePayouts,
		"ticks":   queueTicks,

		"ordered":          queueOrdered,
		"ordered-grouped":  queueOrderedGrouped,
		"ordered-calls":    queueOrderedCalls,
		"ordered-continue": queueOrderedContinue,
		"products":         queueProducts,
		"products-grouped": queueProductsGrouped,
	}
	return runtime.SendRaw(ctx, s, queues[queue], []byte(body), nil)
}

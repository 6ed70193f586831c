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

// SendRaw sends a body to the queue with the given name, without checking it against the schema.
func SendRaw(ctx context.Context, s runtime.Sender, queue, body string) error {
	queues := map[string]*wire.Queue{
		"charges": queueCharges,
		"grouped": queueGrouped,
		"once":    queueOnce,
		"emails":  queueEmails,
		"payouts": queuePayouts,
		"ticks":   queueTicks,
	}
	return runtime.SendRaw(ctx, s, queues[queue], []byte(body), nil)
}

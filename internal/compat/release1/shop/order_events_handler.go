package shop

import (
	"context"

	"github.com/qgen-go/qgen/runtime"
)

// OrderEvents handles the queue order-events. This file is yours: qgen never changes it.
type OrderEvents struct{}

var _ OrderEventsHandler = (*OrderEvents)(nil)

// HandleOrderCreated returns nil once the effect is done.
func (h OrderEvents) HandleOrderCreated(ctx context.Context, tx runtime.Tx, msg OrderCreated, d runtime.Delivery) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO events VALUES (?, ?)`, msg.Payload.ID, "created")
	return err
}

// HandleOrderUpdated returns nil once the effect is done.
func (h OrderEvents) HandleOrderUpdated(ctx context.Context, tx runtime.Tx, msg OrderUpdated, d runtime.Delivery) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO events VALUES (?, ?)`, msg.Payload.ID, msg.Topic)
	return err
}

package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/qgen-go/qgen/runtime"
)

// The stock has a row for each piece, and starts with a single lamp.
const schema = `
	CREATE TABLE IF NOT EXISTS stock (id bigint PRIMARY KEY, item text NOT NULL, reserved_for bigint);
	CREATE TABLE IF NOT EXISTS shipments (order_id bigint NOT NULL, item text NOT NULL);
	INSERT INTO stock (id, item) VALUES (1, 'lamp') ON CONFLICT DO NOTHING`

// Fulfilment handles the queue fulfilment. Its handlers rely on order_by: a payment or a cancellation that ran
// before its order was placed would find no reservation, and do nothing.
type Fulfilment struct{}

// HandleOrderPlaced reserves a piece of the item. If none is free, it fails and is retried, and the order's later
// events wait.
func (Fulfilment) HandleOrderPlaced(ctx context.Context, tx runtime.Tx, msg OrderPlaced, _ runtime.Delivery) error {
	var piece int64
	err := tx.GetContext(ctx, &piece, `
		UPDATE stock SET reserved_for = $1
		WHERE reserved_for IS NULL AND id = (SELECT MIN(id) FROM stock WHERE item = $2 AND reserved_for IS NULL)
		RETURNING id`, msg.OrderID, msg.Item)
	if errors.Is(err, sql.ErrNoRows) {
		return fmt.Errorf("%q is out of stock", msg.Item)
	}
	return err
}

// HandleOrderPaid ships what the order has reserved.
func (Fulfilment) HandleOrderPaid(ctx context.Context, tx runtime.Tx, msg OrderPaid, _ runtime.Delivery) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO shipments (order_id, item)
		SELECT reserved_for, item FROM stock WHERE reserved_for = $1`, msg.OrderID)
	return err
}

// HandleOrderCancelled frees what the order has reserved, unless that has been shipped.
func (Fulfilment) HandleOrderCancelled(
	ctx context.Context, tx runtime.Tx, msg OrderCancelled, _ runtime.Delivery,
) error {
	_, err := tx.ExecContext(ctx, `
		UPDATE stock SET reserved_for = NULL
		WHERE reserved_for = $1 AND NOT EXISTS (SELECT 1 FROM shipments WHERE order_id = $1)`, msg.OrderID)
	return err
}

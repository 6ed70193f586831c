package main

import (
	"context"

	"github.com/qgen-go/qgen/runtime"
)

// The table has no unique key, so only the message's claim keeps out a second receipt.
const schema = `
	CREATE TABLE IF NOT EXISTS receipts (order_id bigint NOT NULL, tenant text NOT NULL, cents bigint NOT NULL)`

// Billing handles the queue billing.
type Billing struct{}

// HandleOrderPaid writes the order's receipt.
func (Billing) HandleOrderPaid(ctx context.Context, tx runtime.Tx, msg OrderPaid, _ runtime.Delivery) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO receipts (order_id, tenant, cents) VALUES ($1, $2, $3)`,
		msg.OrderID, tenantOf(ctx), msg.Cents)
	return err
}

package main

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// flakyOrder is the order whose first attempt fails after it has written its charge.
const flakyOrder = 8813

// Payments handles the queue payments.
type Payments struct{}

// HandleChargeRequested writes a charge. The table has no unique index: qgen alone keeps it to
// one row for each order.
func (Payments) HandleChargeRequested(
	ctx context.Context, tx runtime.Tx, msg ChargeRequested, d runtime.Delivery,
) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO charges (order_id, amount, currency) VALUES (?, ?, ?)`,
		msg.OrderID, msg.Amount, msg.Currency)
	if err != nil {
		return err
	}

	if msg.OrderID == flakyOrder && d.Attempt == 1 {
		return errors.New("the ledger is busy")
	}
	return nil
}

package shop

import (
	"context"

	"github.com/qgen-go/qgen/runtime"
)

// Payments handles the queue payments. This file is yours: qgen never changes it.
type Payments struct{}

var _ PaymentsHandler = (*Payments)(nil)

// HandleChargeRequested returns nil once the effect is done.
func (h Payments) HandleChargeRequested(ctx context.Context, tx runtime.Tx, msg ChargeRequested, d runtime.Delivery) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO charges VALUES (?, ?, ?)`, msg.OrderID, msg.Amount, msg.Currency)
	if err != nil {
		return err
	}
	return NewCacheProducer(tx).SendCacheInvalidated(ctx, CacheInvalidated{Path: "/charges"})
}

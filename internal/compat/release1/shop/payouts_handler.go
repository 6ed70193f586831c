package shop

import (
	"context"

	"github.com/qgen-go/qgen/runtime"
)

// Payouts handles the queue payouts. This file is yours: qgen never changes it.
type Payouts struct {
	Pay func(seller string) error
}

var _ PayoutsHandler = (*Payouts)(nil)

// HandlePayoutRequested returns nil once the effect is done.
func (h Payouts) HandlePayoutRequested(ctx context.Context, msg PayoutRequested, d runtime.Delivery) error {
	return h.Pay(msg.SellerID)
}

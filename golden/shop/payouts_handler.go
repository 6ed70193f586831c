package shop

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// Payouts handles the queue payouts. This file is yours: qgen never changes it.
type Payouts struct{}

var _ PayoutsHandler = (*Payouts)(nil)

// HandlePayoutRequested returns nil once the effect is done.
func (h Payouts) HandlePayoutRequested(ctx context.Context, msg PayoutRequested, d runtime.Delivery) error {
	// TODO: Call the other system. If it surely did nothing, return runtime.NotDone(err) for a
	// retry. Any other error leaves the outcome in doubt, and the message for a person.
	return runtime.NotDone(errors.New("HandlePayoutRequested is not written yet"))
}

package events

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// Billing handles the queue billing. This file is yours: qgen never changes it.
type Billing struct{}

var _ BillingHandler = (*Billing)(nil)

// HandleOrderPlaced returns nil once the effect is done.
func (h Billing) HandleOrderPlaced(ctx context.Context, msg OrderPlaced, d runtime.Delivery) error {
	// TODO: Call the other system with d.Key as its idempotency key, and record its answer with
	// d.Commit. An error is retried, unless it is a runtime.Permanent.
	return errors.New("HandleOrderPlaced is not written yet")
}

// HandleOrderClosed returns nil once the effect is done.
func (h Billing) HandleOrderClosed(ctx context.Context, msg OrderClosed, d runtime.Delivery) error {
	// TODO: Call the other system with d.Key as its idempotency key, and record its answer with
	// d.Commit. An error is retried, unless it is a runtime.Permanent.
	return errors.New("HandleOrderClosed is not written yet")
}

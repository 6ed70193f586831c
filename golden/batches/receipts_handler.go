package batches

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// Receipts handles the queue receipts. This file is yours: qgen never changes it.
type Receipts struct{}

var _ ReceiptsHandler = (*Receipts)(nil)

// HandleDeposited returns nil once the effect is done.
func (h Receipts) HandleDeposited(ctx context.Context, msg Deposited, d runtime.Delivery) error {
	// TODO: Call the other system with d.Key as its idempotency key, and record its answer with
	// d.Commit. An error is retried, unless it is a runtime.Permanent.
	return errors.New("HandleDeposited is not written yet")
}

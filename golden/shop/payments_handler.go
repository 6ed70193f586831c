package shop

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// Payments handles the queue payments. This file is yours: qgen never changes it.
type Payments struct{}

var _ PaymentsHandler = (*Payments)(nil)

// HandleChargeRequested returns nil once the effect is done.
func (h Payments) HandleChargeRequested(ctx context.Context, tx runtime.Tx, msg ChargeRequested, d runtime.Delivery) error {
	// TODO: Write and send through tx, which commits together with the claim on d.Key. An error
	// rolls both back and is retried, unless it is a runtime.Permanent.
	return errors.New("HandleChargeRequested is not written yet")
}

package events

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// Fulfilment handles the queue fulfilment. This file is yours: qgen never changes it.
type Fulfilment struct{}

var _ FulfilmentHandler = (*Fulfilment)(nil)

// HandleOrderPlaced returns nil once the effect is done.
func (h Fulfilment) HandleOrderPlaced(ctx context.Context, tx runtime.Tx, msg OrderPlaced, d runtime.Delivery) error {
	// TODO: Write and send through tx, which commits together with the claim on d.Key. An error
	// rolls both back and is retried, unless it is a runtime.Permanent.
	return errors.New("HandleOrderPlaced is not written yet")
}

// HandleOrderPaid returns nil once the effect is done.
func (h Fulfilment) HandleOrderPaid(ctx context.Context, tx runtime.Tx, msg OrderPaid, d runtime.Delivery) error {
	// TODO: Write and send through tx, which commits together with the claim on d.Key. An error
	// rolls both back and is retried, unless it is a runtime.Permanent.
	return errors.New("HandleOrderPaid is not written yet")
}

// HandleOrderClosed returns nil once the effect is done.
func (h Fulfilment) HandleOrderClosed(ctx context.Context, tx runtime.Tx, msg OrderClosed, d runtime.Delivery) error {
	// TODO: Write and send through tx, which commits together with the claim on d.Key. An error
	// rolls both back and is retried, unless it is a runtime.Permanent.
	return errors.New("HandleOrderClosed is not written yet")
}

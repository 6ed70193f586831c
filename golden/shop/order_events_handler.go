package shop

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// OrderEvents handles the queue order-events. This file is yours: qgen never changes it.
type OrderEvents struct{}

var _ OrderEventsHandler = (*OrderEvents)(nil)

// HandleOrderCreated returns nil once the effect is done.
func (h OrderEvents) HandleOrderCreated(ctx context.Context, tx runtime.Tx, msg OrderCreated, d runtime.Delivery) error {
	// TODO: Write and send through tx, which commits together with the claim on d.Key. An error
	// rolls both back and is retried, unless it is a runtime.Permanent.
	return errors.New("HandleOrderCreated is not written yet")
}

// HandleOrderUpdated returns nil once the effect is done.
func (h OrderEvents) HandleOrderUpdated(ctx context.Context, tx runtime.Tx, msg OrderUpdated, d runtime.Delivery) error {
	// TODO: Write and send through tx, which commits together with the claim on d.Key. An error
	// rolls both back and is retried, unless it is a runtime.Permanent.
	return errors.New("HandleOrderUpdated is not written yet")
}

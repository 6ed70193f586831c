package risky

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// Orders handles the queue orders. This file is yours: qgen never changes it.
type Orders struct{}

var _ OrdersHandler = (*Orders)(nil)

// HandleOrder returns nil once the effect is done.
func (h Orders) HandleOrder(ctx context.Context, tx runtime.Tx, msg Order, d runtime.Delivery) error {
	// TODO: Write and send through tx, which commits together with the claim on d.Key. An error
	// rolls both back and is retried, unless it is a runtime.Permanent.
	return errors.New("HandleOrder is not written yet")
}

package events

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// Stock handles the queue stock. This file is yours: qgen never changes it.
type Stock struct{}

var _ StockHandler = (*Stock)(nil)

// HandleStockCounted returns nil once the effect is done.
func (h Stock) HandleStockCounted(ctx context.Context, tx runtime.Tx, msg StockCounted, d runtime.Delivery) error {
	// TODO: Write and send through tx, which commits together with the claim on d.Key. An error
	// rolls both back and is retried, unless it is a runtime.Permanent.
	return errors.New("HandleStockCounted is not written yet")
}

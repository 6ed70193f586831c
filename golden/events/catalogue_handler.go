package events

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// Catalogue handles the queue catalogue. This file is yours: qgen never changes it.
type Catalogue struct{}

var _ CatalogueHandler = (*Catalogue)(nil)

// HandleProductUpdated returns nil once the effect is done.
func (h Catalogue) HandleProductUpdated(ctx context.Context, tx runtime.Tx, msg ProductUpdated, d runtime.Delivery) error {
	// TODO: Write and send through tx, which commits together with the claim on d.Key. An error
	// rolls both back and is retried, unless it is a runtime.Permanent.
	return errors.New("HandleProductUpdated is not written yet")
}

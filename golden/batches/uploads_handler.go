package batches

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// Uploads handles the queue uploads. This file is yours: qgen never changes it.
type Uploads struct{}

var _ UploadsHandler = (*Uploads)(nil)

// HandlePageViewedBatch returns nil once the effect is done.
func (h Uploads) HandlePageViewedBatch(ctx context.Context, tx runtime.Tx, msg PageViewedBatch, d runtime.Delivery) error {
	// TODO: Write and send through tx, which commits together with the claim on d.Key. An error
	// rolls both back and is retried, unless it is a runtime.Permanent.
	return errors.New("HandlePageViewedBatch is not written yet")
}

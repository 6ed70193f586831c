package everytype

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// EverythingWorker handles the queue everything. This file is yours: qgen never changes it.
type EverythingWorker struct{}

var _ EverythingHandler = (*EverythingWorker)(nil)

// HandleEverything returns nil once the effect is done.
func (h EverythingWorker) HandleEverything(ctx context.Context, tx runtime.Tx, msg Everything, d runtime.Delivery) error {
	// TODO: Write and send through tx, which commits together with the claim on d.Key. An error
	// rolls both back and is retried, unless it is a runtime.Permanent.
	return errors.New("HandleEverything is not written yet")
}

package events

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// ReconcileWorker handles the queue reconcile. This file is yours: qgen never changes it.
type ReconcileWorker struct{}

var _ ReconcileHandler = (*ReconcileWorker)(nil)

// HandleReconcile returns nil once the effect is done.
//
// The queue's schedule sends msg. Work from msg.At, the time of the tick, and not from the clock: a tick can
// be handled late. After downtime only the last missed tick is sent, so it must also do the work of earlier ones.
func (h ReconcileWorker) HandleReconcile(ctx context.Context, tx runtime.Tx, msg Reconcile, d runtime.Delivery) error {
	// TODO: Write and send through tx, which commits together with the claim on d.Key. An error
	// rolls both back and is retried, unless it is a runtime.Permanent.
	return errors.New("HandleReconcile is not written yet")
}

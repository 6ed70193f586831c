package names

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// Prints handles the queue 3d-prints. This file is yours: qgen never changes it.
type Prints struct{}

var _ PrintsHandler = (*Prints)(nil)

// HandleOddMessage returns nil once the effect is done.
func (h Prints) HandleOddMessage(ctx context.Context, msg OddMessage, d runtime.Delivery) error {
	// TODO: Call the other system with d.Key as its idempotency key, and record its answer with
	// d.Commit. An error is retried, unless it is a runtime.Permanent.
	return errors.New("HandleOddMessage is not written yet")
}

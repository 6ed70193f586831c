package risky

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// Pings handles the queue pings. This file is yours: qgen never changes it.
type Pings struct{}

var _ PingsHandler = (*Pings)(nil)

// HandlePing returns nil once the effect is done.
func (h Pings) HandlePing(ctx context.Context, msg Ping, d runtime.Delivery) error {
	// TODO: Call the other system with d.Key as its idempotency key, and record its answer with
	// d.Commit. An error is retried, unless it is a runtime.Permanent.
	return errors.New("HandlePing is not written yet")
}

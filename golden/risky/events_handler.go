package risky

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// Events handles the queue events. This file is yours: qgen never changes it.
type Events struct{}

var _ EventsHandler = (*Events)(nil)

// HandleEvent returns nil once the effect is done.
func (h Events) HandleEvent(ctx context.Context, tx runtime.Tx, msg Event, d runtime.Delivery) error {
	// TODO: Write and send through tx, which commits together with the claim on d.Key. An error
	// rolls both back and is retried, unless it is a runtime.Permanent.
	return errors.New("HandleEvent is not written yet")
}

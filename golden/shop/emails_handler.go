package shop

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// Emails handles the queue emails. This file is yours: qgen never changes it.
type Emails struct{}

var _ EmailsHandler = (*Emails)(nil)

// HandleWelcomeEmail returns nil once the effect is done.
func (h Emails) HandleWelcomeEmail(ctx context.Context, msg WelcomeEmail, d runtime.Delivery) error {
	// TODO: Call the other system with d.Key as its idempotency key, and record its answer with
	// d.Commit. An error is retried, unless it is a runtime.Permanent.
	return errors.New("HandleWelcomeEmail is not written yet")
}

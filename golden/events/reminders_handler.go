package events

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// Reminders handles the queue reminders. This file is yours: qgen never changes it.
type Reminders struct{}

var _ RemindersHandler = (*Reminders)(nil)

// HandleReviewReminder returns nil once the effect is done.
func (h Reminders) HandleReviewReminder(ctx context.Context, msg ReviewReminder, d runtime.Delivery) error {
	// TODO: Call the other system with d.Key as its idempotency key, and record its answer with
	// d.Commit. An error is retried, unless it is a runtime.Permanent.
	return errors.New("HandleReviewReminder is not written yet")
}

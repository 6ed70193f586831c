package inflight

import (
	"context"
	"maps"
	"slices"

	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
	"github.com/qgen-go/qgen/runtime/internal/wait"
)

// extendLoop extends the leases of all messages in flight whenever a third of a lease has passed, and sooner
// after an error, until ctx ends.
func (t *Tracker) extendLoop(ctx context.Context) {
	pause := t.Lease / 3
	for wait.Sleep(ctx, pause) {
		pause = t.Lease / 3
		if err := t.extendAll(ctx); err != nil && ctx.Err() == nil {
			t.Logger.WarnContext(ctx, "cannot extend the leases of messages", "error", errtext.Of(err))
			pause = t.Lease / 10
		}
	}
}

// extendAll extends each lease that it can, and returns the last error.
func (t *Tracker) extendAll(ctx context.Context) error {
	t.extendLock <- struct{}{}
	defer func() { <-t.extendLock }()

	t.mu.Lock()
	msgs := slices.Collect(maps.Keys(t.messages))
	t.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, t.Lease/2)
	defer cancel()
	var lastErr error
	for batch := range slices.Chunk(msgs, t.maxCount()) {
		if err := t.Subscription.Extend(ctx, batch); err != nil {
			lastErr = err
		}
	}
	return lastErr
}

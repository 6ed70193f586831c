package runtime

import (
	"context"
	"sync/atomic"
	"time"
)

// A loop is what a consumer and the relay share: their configuration, and a way through outages.
type loop struct {
	Config
	phases
	outages atomic.Int32 // operations that are being tried again
}

var outageBackoff = Backoff{Initial: 50 * time.Millisecond, Factor: 2, Max: 5 * time.Second, Jitter: 0.5}

// persist calls op until it succeeds, and reports false if ctx ends first. The message in hand
// keeps its lease meanwhile and no other is fetched, so an outage spends no attempts.
func (l *loop) persist(ctx context.Context, what string, op func() error) bool {
	for try := 1; ctx.Err() == nil; try++ {
		err := op()
		if err == nil {
			return true
		}
		if try == 1 {
			l.outages.Add(1)
			defer l.outages.Add(-1)
		}
		if ctx.Err() == nil {
			delay := outageBackoff.Delay(try)
			l.Logger.WarnContext(ctx, "cannot "+what, "retry_in", delay, "error", errorText(err))
			sleep(ctx, delay)
		}
	}
	return false
}

// sleep waits for d, and reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool { return wait(ctx, d, nil) }

// wait is a sleep that wake can cut short.
func wait(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

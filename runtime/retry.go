package runtime

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A retrier repeats the calls to the store and the broker that fail, for one queue or for the relay.
// It tells an outage, which is waited out, from an error that waiting will not cure.
type retrier struct {
	logger   *slog.Logger
	reporter *reporter

	failing  atomic.Int32 // calls that are being repeated, and look like an outage
	progress atomic.Int64 // grows whenever messages are acked
}

var outageBackoff = Backoff{Initial: 50 * time.Millisecond, Factor: 2, Max: 5 * time.Second, Jitter: 0.5}

const (
	// longOutage is the time after which an outage is reported to a person.
	longOutage = time.Minute
	// failuresBesideProgress is how often a call may fail while other messages succeed, before its
	// error counts as that of its own message.
	failuresBesideProgress = 3
)

// throughOutage calls op until it succeeds. It returns an error if ctx ends first, or if the error
// of op belongs to one message or to the configuration. It has reported such an error by then.
func (r *retrier) throughOutage(ctx context.Context, what string, op func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := op(); err != nil {
		return r.after(ctx, what, err, op)
	}
	return nil
}

// after is throughOutage for an op that has just failed with err.
func (r *retrier) after(ctx context.Context, what string, err error, op func() error) error {
	r.failing.Add(1)
	start, progress, besideProgress := time.Now(), r.progress.Load(), 0
	defer func() {
		if besideProgress == 0 {
			r.failing.Add(-1)
		}
	}()
	for try := 1; err != nil; try++ {
		if ctx.Err() != nil {
			return errors.Join(ctx.Err(), err)
		}
		if isLasting(err) || besideProgress == failuresBesideProgress {
			r.reporter.report(ctx, what, err)
			return fmt.Errorf("cannot %s: %w", what, err)
		}
		if time.Since(start) > longOutage {
			r.reporter.report(ctx, what, err)
		}
		delay := outageBackoff.Delay(try)
		r.logger.WarnContext(ctx, "cannot "+what, "retry_in", delay, "error", errorText(err))
		if !sleep(ctx, delay) {
			continue
		}
		err = op()
		if now := r.progress.Load(); now != progress && err != nil && !errors.Is(err, driver.ErrUnavailable) {
			if besideProgress == 0 {
				r.failing.Add(-1) // other messages succeed, so this is no reason to stop fetching
			}
			progress = now
			besideProgress++
		}
	}
	return nil
}

// untilOK calls op until it succeeds, whatever its errors are, and reports false if ctx ends first.
// It is for calls that nothing can go on without.
func (r *retrier) untilOK(ctx context.Context, what string, op func() error) bool {
	for try := 1; r.throughOutage(ctx, what, op) != nil; try++ {
		if !sleep(ctx, outageBackoff.Delay(try)) {
			return false
		}
	}
	return true
}

// isLasting reports whether an adapter has said that waiting will not cure err.
func isLasting(err error) bool {
	return errors.Is(err, driver.ErrRejected) || errors.Is(err, driver.ErrMisconfigured)
}

// probeInterval is the longest pause between two fetches while calls fail. The messages of such a
// fetch show whether every call fails, or only those of one message.
const probeInterval = 10 * time.Second

// waitOutOutage returns when no call looks like an outage, or after probeInterval.
func (r *retrier) waitOutOutage(ctx context.Context) {
	start := time.Now()
	for r.failing.Load() > 0 && time.Since(start) < probeInterval && ctx.Err() == nil {
		sleep(ctx, outageBackoff.Initial)
	}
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

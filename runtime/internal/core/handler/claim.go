package handler

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/heartbeat"
	"github.com/qgen-go/qgen/runtime/internal/core/outage"
	"github.com/qgen-go/qgen/runtime/internal/core/shutdown"
)

// A leasedClaim is the claim of an external handler. It is in the state "running" from acquire on, and a
// heartbeat keeps its lease alive until the handler has a result.
type leasedClaim struct {
	store     driver.Claims
	route     driver.Route
	bid       driver.Bid
	stop      context.Context // see [Request.Stop]
	phases    shutdown.Phases
	retrier   *outage.Retrier
	heartbeat heartbeat.Heartbeat

	stopHeartbeat func() // is set by acquire
}

// newLeasedClaim returns the claim for this call, not yet acquired. It calls onLost if the lease is lost.
func (c *Call) newLeasedClaim(onLost context.CancelCauseFunc) *leasedClaim {
	runner, bid := c.runner, *c.req.Bid
	renew := func(ctx context.Context) (bool, error) {
		if c.inTransaction.Load() {
			// The handler's Commit has locked the claim's row, so nobody can take it over. A renewal would
			// wait for that lock, on a connection that other renewals need.
			return true, nil
		}
		return runner.Store.Renew(ctx, bid)
	}
	return &leasedClaim{
		store:   runner.Store,
		route:   runner.Route,
		bid:     bid,
		stop:    c.req.Stop,
		phases:  runner.Phases,
		retrier: runner.Retrier,
		heartbeat: heartbeat.Heartbeat{
			Of:     "claim",
			Lease:  bid.Lease,
			Logger: runner.Logger.With("key", bid.Key),
			Renew:  renew,
			OnLost: onLost,
		},
	}
}

// acquire tries to claim the key, and waits out any outage. If it wins, it starts the heartbeat.
//
// A request that ends in an error may have won all the same. Such a claim is released, since it would later
// look like a run whose outcome is unknown.
func (l *leasedClaim) acquire() (won bool, err error) {
	ctx, cancel := l.phases.ForLeaseRequest(l.stop)
	defer cancel()

	var requestedAt time.Time
	lastRequestFailed := false
	err = l.retrier.Do(l.stop, "claim a key", func() (err error) {
		if lastRequestFailed {
			if err := l.store.Release(ctx, l.bid); err != nil {
				return err
			}
		}
		requestedAt = time.Now()
		won, err = l.store.Acquire(ctx, l.bid)
		if won && err == nil {
			requestedAt, won, err = l.heartbeat.RenewIfDue(ctx, requestedAt)
		}
		lastRequestFailed = err != nil
		return err
	})
	if won && err == nil {
		err = l.stop.Err() // No handler starts once a pause or the shutdown has begun.
	}

	switch {
	case err != nil && (won || lastRequestFailed):
		l.tryRelease()
	case won:
		l.stopHeartbeat = l.heartbeat.Start(l.phases.Final, requestedAt)
	}
	return won, err
}

// tryRelease releases a claim under which no handler has run. If that fails, the claim's lease runs out.
func (l *leasedClaim) tryRelease() {
	ctx, cancel := context.WithTimeout(l.phases.Final, shutdown.CleanupTimeout)
	defer cancel()
	_ = l.store.Release(ctx, l.bid)
}

// end records a handler's result in the claim, and stops the heartbeat. It tries until the shutdown is
// complete, and reports false if that came first.
func (l *leasedClaim) end(result error, inDoubt bool) bool {
	defer l.stopHeartbeat()
	ctx := l.phases.Final
	switch {
	case result == nil:
		return l.retrier.DoUntilOK(ctx, "mark a key as done", func() error {
			_, err := l.store.Complete(ctx, bidForDone(l.bid), l.route, nil)
			return err
		})
	case inDoubt:
		l.expire()
		return true
	default:
		return l.retrier.DoUntilOK(ctx, "release a claim", func() error { return l.store.Release(ctx, l.bid) })
	}
}

// expire leaves the claim in the state "running" with an expired lease, which says that its effect is in doubt.
func (l *leasedClaim) expire() {
	l.stopHeartbeat()
	expired := l.bid
	expired.Lease = 0
	_, _ = l.store.Renew(l.phases.Final, expired) // If this fails, the lease runs out by itself.
}

// bidForDone returns a bid that marks the key done whoever holds its claim by now. It is for an effect that
// has happened, and must be recorded even if this process has lost the lease meanwhile.
func bidForDone(bid driver.Bid) driver.Bid {
	bid.Replaces = driver.AnyToken
	return bid
}

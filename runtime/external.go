package runtime

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// runExternal claims the key under a lease, runs the handler, and records what it said.
func (d *delivery) runExternal(ctx context.Context, lost context.CancelCauseFunc) (_ driver.Settlement, ended bool) {
	bid := d.bid
	beat := heartbeat{
		what: "claim", lease: bid.Lease, logger: d.runner.cfg.Logger.With("key", bid.Key), lost: lost,
		renew: func(ctx context.Context) (bool, error) {
			if d.inTx.Load() {
				// The handler's Commit has locked the claim, so nobody can take it over. A renewal would
				// wait for that lock, on a connection that other renewals need.
				return true, nil
			}
			return d.store.Renew(ctx, bid)
		},
	}
	requested, won, err := d.acquire(beat)
	if err != nil {
		return d.cannotClaim(err), true
	}
	if !won {
		return driver.Settlement{}, false
	}
	stopHeartbeat := beat.start(d.phases.final, requested)

	committed, err := d.callExternal(ctx)
	inDoubt := err != nil && d.settings.HoldInDoubt && !is[notDone](err)
	switch abandoned := d.abandoned; {
	case abandoned != nil:
		// The claim stays live, so that no process runs the key beside the handler that is still running.
		d.onRelease(func() { d.endClaim(abandoned.err, inDoubt, stopHeartbeat) })
	case committed:
		stopHeartbeat()
	case inDoubt: // The letter is stored first, so that a waiting duplicate does not make one before it.
		defer d.endClaim(err, true, stopHeartbeat)
	case !d.endClaim(err, false, stopHeartbeat):
		return d.handBack(0), true
	}

	switch {
	case committed || err == nil:
		return d.done(), true
	case inDoubt:
		return d.deadLetterUnlessDone(ReasonInDoubt, err), true
	}
	return d.failed(err), true
}

// endClaim records the result of a handler in its claim, and reports false if the shutdown came first.
func (d *delivery) endClaim(result error, inDoubt bool, stopHeartbeat func()) bool {
	defer stopHeartbeat()
	ctx, retrier := d.phases.final, d.runner.retrier
	switch {
	case result == nil: // The effect has happened, whoever holds the claim by now.
		return retrier.untilOK(ctx, "mark a key as done", func() error {
			_, err := d.store.Complete(ctx, d.finalBid(), d.runner.route, nil)
			return err
		})
	case inDoubt:
		stopHeartbeat()
		expired := d.bid
		expired.Lease = 0
		_, _ = d.store.Renew(ctx, expired) // only saves others the wait for the lease's end
		return true
	}
	return retrier.untilOK(ctx, "release a claim", func() error { return d.store.Release(ctx, d.bid) })
}

func (d *delivery) releaseClaim(ctx context.Context) error {
	return d.runner.retrier.throughOutage(ctx, "release a claim", func() error { return d.store.Release(ctx, d.bid) })
}

// acquire bids for the key, and returns when the lease was requested. A bid that ends in an error
// may have won, and is released so that it does not pass for a run whose outcome is unknown.
func (d *delivery) acquire(beat heartbeat) (requested time.Time, won bool, err error) {
	// A request that a shutdown had cut short could still win, after its release.
	ctx, cancel := context.WithCancel(d.phases.final)
	defer cancel()
	defer context.AfterFunc(d.phases.stop, func() {
		sleep(ctx, patience)
		cancel()
	})()

	unsure := false
	err = d.runner.retrier.throughOutage(d.phases.stop, "claim a key", func() (err error) {
		if unsure {
			if err := d.store.Release(ctx, d.bid); err != nil {
				return err
			}
		}
		requested = time.Now()
		won, err = d.store.Acquire(ctx, d.bid)
		if won && err == nil {
			requested, won, err = beat.freshen(ctx, requested)
		}
		unsure = err != nil
		return err
	})
	if won && err == nil { // Nothing new starts at a shutdown.
		err = d.phases.stop.Err()
	}
	if err != nil && (unsure || won) {
		ctx, cancel := context.WithTimeout(d.phases.final, patience)
		defer cancel()
		_ = d.store.Release(ctx, d.bid) // failing that, the lease runs out
	}
	return requested, won, err
}

// callExternal runs the handler, and reports whether its Commit has marked the key done.
func (d *delivery) callExternal(ctx context.Context) (committed bool, err error) {
	ctx, cancel := d.withTimeout(ctx)
	defer cancel()
	c := &committer{delivery: d, handler: ctx}
	public := d.public()
	public.commit = c.commit
	err = d.callHandler(ctx, func() error { return c.verdict(d.job.call(ctx, nil, public)) })
	return c.wait(), err
}

func (d *delivery) finalBid() driver.Bid {
	bid := d.bid
	bid.Replaces = driver.AnyToken
	return bid
}

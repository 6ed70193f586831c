package runtime

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/wire"
)

// A delivery takes one message from its arrival to its settlement. This file holds the decisions,
// in the order of the tables in docs/guarantees.md.
type delivery struct {
	runner   *queueRunner
	store    driver.Store
	settings *Settings
	phases   *phases

	ctx     context.Context // the parent of the handler's
	msg     *driver.Message
	history history
	record  runRecord
	job     job
	bid     driver.Bid

	hasWorker, holdsKey bool
	releases            []func() // see onRelease
	abandoned           *abandonedHandler
	inTx                atomic.Bool
	afterCommit         callbacks

	result  driver.Result
	observe func(driver.Result) // nil without an Observer
}

// deliveryKey finds the delivery in a handler's context.
type deliveryKey struct{}

// deliveryOf returns the delivery whose handler has ctx, or nil.
func deliveryOf(ctx context.Context) *delivery {
	d, _ := ctx.Value(deliveryKey{}).(*delivery)
	return d
}

func (q *queueRunner) newDelivery(msg *driver.Message) *delivery {
	d := &delivery{
		runner: q, store: q.cfg.Store, settings: &q.consumer.settings, phases: &q.phases,
		ctx: q.phases.abort, msg: msg, record: runRecord{log: q.attempts, msg: msg},
	}
	if observer := q.cfg.Observer; observer != nil {
		d.ctx, d.observe = observer.Deliver(d.ctx, driverQueue(q.consumer.queue), msg)
	}
	d.ctx = context.WithValue(d.ctx, deliveryKey{}, d)
	return d
}

// read loads the message's history and decodes it, or ends a delivery that cannot have a handler.
func (d *delivery) read() (_ driver.Settlement, ended bool) {
	q := d.runner
	if d.phases.stop.Err() != nil {
		return d.handBack(0), true
	}
	var err error
	if d.history, err = q.attempts.load(d.phases.stop, d.msg); err != nil {
		return d.postpone(), true
	}
	d.job, err = q.consumer.decode(d.msg.Body, d.msg.ID)
	switch {
	case errors.Is(err, wire.ErrUnknownTag) && d.settings.IgnoreUnknownTags:
		return d.drop(slog.LevelDebug, "ignored a message with an unknown tag", err), true
	case errors.Is(err, wire.ErrUnknownTag), errors.Is(err, wire.ErrUnknownValue):
		return d.retryOrGiveUp(err), true // a newer replica may know it
	case err != nil:
		return d.deadLetter(ReasonInvalid, err), true
	}
	d.bid = driver.Bid{
		Scope: q.cfg.Scope, Key: d.job.Key, Queue: q.consumer.queue.Name, MessageID: d.msg.ID,
		Fingerprint: d.job.Fingerprint, Token: rand.Text(), Lease: q.cfg.Lease,
	}
	return driver.Settlement{}, false
}

var errNoResult = errors.New("an earlier run ended without saying whether the effect happened")

// keyBackoff gives the time between two lookups of a key that another process is working on.
var keyBackoff = Backoff{Initial: 10 * time.Millisecond, Factor: 2, Max: time.Second}

// decide looks at the key's claim, and runs the handler if it may.
func (d *delivery) decide() driver.Settlement {
	defer d.release()
	d.holdsKey = d.runner.keys.tryLock(d.job.Key)
	// Try to claim the key without reading it first: most keys are new, and this saves a query. Read it
	// first if it is unlikely to be new, or if the try would cost a duplicate its place under a limit.
	skipLookup := d.holdsKey && d.history.mode() == runPlain && !d.pastLastAttempt() && !d.runner.limiter.isSet()
	lostBid := false
	for waits := 1; ; skipLookup = false {
		var claim driver.Claim
		if !skipLookup {
			var err error
			if claim, err = d.lookUp(d.phases.stop); err != nil {
				return d.cannotClaim(err)
			}
		}
		var conflict error
		if claim.State != driver.Unclaimed {
			conflict = d.job.conflict(claim.Fingerprint)
		}
		live := claim.State == driver.Running && claim.Lease > 0

		switch {
		case conflict != nil:
			return d.deadLetter(ReasonConflict, conflict)
		case claim.State == driver.Done:
			return d.duplicate()
		case claim.State == driver.Running && claim.Token == d.bid.Token:
			// A request of this delivery seemed to fail, and arrived after its release. No handler has run.
			if err := d.releaseClaim(d.phases.stop); err != nil {
				return d.postpone()
			}
			lostBid = false
		case !d.holdsKey: // Another delivery of this process is working on the key.
			if !d.waitAside(d.lockKey) {
				return d.handBackToWait(d.runner.keys.heldFor(d.job.Key))
			}
		case live && d.msg.FreeHandBack:
			return d.handBack(min(claim.Lease, keyBackoff.Max))
		case live || lostBid: // A bid also loses to another process's transaction, which no lookup sees.
			pause := keyBackoff.Delay(waits)
			if !d.waitAside(func(ctx context.Context) bool { return sleep(ctx, pause) }) {
				return d.handBackToWait(0)
			}
			waits, lostBid = waits+1, false
		case claim.State == driver.Running && d.settings.HoldInDoubt:
			return d.deadLetter(ReasonInDoubt, errNoResult)
		case d.pastLastAttempt():
			return d.deadLetter(ReasonExhausted, d.noAttemptLeft())
		default:
			d.bid.Replaces = claim.Token
			settlement, ended := d.run()
			if ended {
				return settlement
			}
			lostBid = true
		}
	}
}

func (d *delivery) lockKey(ctx context.Context) bool {
	d.holdsKey = d.runner.keys.lock(ctx, d.job.Key)
	return d.holdsKey
}

func (d *delivery) pastLastAttempt() bool { return d.history.failures > d.settings.MaxRetries }

// isLastAttempt reports whether a failure would make a dead letter.
func (d *delivery) isLastAttempt() bool {
	return d.history.failures >= d.settings.MaxRetries || d.msg.Dead && d.msg.Attempt > maxDeadDeliveries
}

func (d *delivery) noAttemptLeft() error {
	err := errors.New("the last attempt recorded no result, as when its process crashes")
	if d.history.blamed {
		err = fmt.Errorf("%w; it ran alone, so this message is the likely cause", err)
	}
	if d.msg.LastError != "" {
		return fmt.Errorf("%w; the last error was: %s", err, d.msg.LastError)
	}
	return err
}

func (d *delivery) lookUp(ctx context.Context) (claim driver.Claim, _ error) {
	err := d.runner.retrier.throughOutage(ctx, "look up a claim", func() (err error) {
		claim, err = d.store.Lookup(ctx, d.bid.Scope, d.job.Key)
		return err
	})
	return claim, err
}

// cannotClaim ends a delivery whose claim could not be read or written.
func (d *delivery) cannotClaim(err error) driver.Settlement {
	if errors.Is(err, driver.ErrRejected) && d.phases.stop.Err() == nil {
		return d.deadLetter(ReasonInvalid, err)
	}
	return d.postpone()
}

// failed settles an attempt whose work was rolled back, or whose claim was released.
func (d *delivery) failed(err error) driver.Settlement {
	switch {
	case d.phases.abort.Err() != nil: // the shutdown's fault, not the message's
		return d.handBack(0)
	case is[permanent](err) && d.settings.DropPermanent:
		return d.drop(slog.LevelWarn, "dropped a message after a permanent error", err)
	case is[permanent](err):
		return d.deadLetter(ReasonPermanent, err)
	case is[interruption](err) && d.history.mode() != runAlone && d.runner.attempts.isKept():
		return d.retry(err, d.history.afterInterruption())
	}
	return d.retryOrGiveUp(err)
}

func (d *delivery) retryOrGiveUp(err error) driver.Settlement {
	switch {
	case d.isLastAttempt():
		return d.deadLetterUnlessDone(ReasonExhausted, err)
	case is[interruption](err):
		return d.retry(err, d.history.afterInterruption())
	}
	return d.retry(err, d.history.afterFailure())
}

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
	*station
	ctx  context.Context // the parent of the handler's
	msg  *driver.Message
	job  job
	bid  driver.Bid
	inTx atomic.Bool

	result  driver.Result
	observe func(driver.Result) // nil without an Observer
}

// deliveryKey finds the delivery in a handler's context.
type deliveryKey struct{}

// process decides what becomes of msg, and does everything but tell the broker.
func (s *station) process(msg *driver.Message) driver.Settlement {
	d := s.newDelivery(msg)
	if settlement, refused := d.read(); refused {
		return settlement
	}
	return d.decide()
}

func (s *station) newDelivery(msg *driver.Message) *delivery {
	d := &delivery{station: s, ctx: s.abort, msg: msg}
	if s.Observer != nil {
		d.ctx, d.observe = s.Observer.Deliver(d.ctx, driverQueue(s.queue), msg)
	}
	d.ctx = context.WithValue(d.ctx, deliveryKey{}, d)
	return d
}

// read decodes the message, or settles one that cannot have a handler.
func (d *delivery) read() (_ driver.Settlement, refused bool) {
	if d.stop.Err() != nil {
		return d.handBack(0), true
	}
	var err error
	d.job, err = d.decode(d.msg.Body, d.msg.ID)
	switch {
	case errors.Is(err, wire.ErrUnknownTag) && d.settings.IgnoreUnknownTags:
		return d.drop(slog.LevelDebug, "ignored a message with an unknown tag", err), true
	case errors.Is(err, wire.ErrUnknownTag), errors.Is(err, wire.ErrUnknownValue):
		return d.retryOrBury(err), true // a newer replica may know it
	case err != nil:
		return d.bury(ReasonInvalid, err), true
	}
	d.bid = driver.Bid{
		Scope: d.Scope, Key: d.job.Key, Queue: d.queue.Name, MessageID: d.msg.ID,
		Fingerprint: d.job.Fingerprint, Token: rand.Text(), Lease: d.Lease,
	}
	return driver.Settlement{}, false
}

// decide looks at the key's claim, and runs the handler if it may.
func (d *delivery) decide() driver.Settlement {
	// Most keys are new, so the first bid is made without a look. A look comes first if there will
	// be no bid, or if the bid would cost a duplicate its place under a limit.
	look := d.pastLastAttempt() || d.limited()
	for pause := 10 * time.Millisecond; ; look = true {
		var claim driver.Claim
		if look && !d.lookUp(d.stop, &claim) {
			return d.handBack(0)
		}
		switch {
		case claim.State != driver.Unclaimed && d.job.conflict(claim.Fingerprint) != nil:
			return d.bury(ReasonConflict, d.job.conflict(claim.Fingerprint))
		case claim.State == driver.Done:
			return d.duplicate()
		case claim.State == driver.Running && claim.Lease > 0:
			if d.msg.FreeHandBack {
				return d.handBack(min(claim.Lease, maxWaitForTwin))
			}
			sleep(d.stop, pause)
			pause = min(2*pause, maxWaitForTwin)
		case claim.State == driver.Running && d.settings.HoldInDoubt:
			return d.bury(ReasonInDoubt, errors.New("an earlier run ended without saying whether the effect happened"))
		case d.pastLastAttempt():
			return d.bury(ReasonExhausted, d.noAttemptLeft())
		default:
			d.bid.Replaces = claim.Token
			if settlement, won := d.run(); won {
				return settlement
			}
		}
	}
}

// maxWaitForTwin is the longest time between two looks at a key that another delivery holds.
const maxWaitForTwin = time.Second

func (d *delivery) pastLastAttempt() bool {
	return d.msg.Dead || d.msg.Attempt-1 > d.settings.MaxRetries
}

func (d *delivery) noAttemptLeft() error {
	err := errors.New("the last attempt recorded no result, as when its process crashes")
	if d.msg.LastError != "" {
		return fmt.Errorf("%w; the last error was: %s", err, d.msg.LastError)
	}
	return err
}

func (d *delivery) lookUp(ctx context.Context, claim *driver.Claim) bool {
	return d.persist(ctx, "look up a claim", func() (err error) {
		*claim, err = d.Store.Lookup(ctx, d.Scope, d.job.Key)
		return err
	})
}

// run bids for the key and runs the handler. It returns false if another delivery got the key.
func (d *delivery) run() (driver.Settlement, bool) {
	ctx, cancel := context.WithCancelCause(d.ctx)
	defer cancel(nil)
	leave, ok := d.admit(cancel)
	if !ok {
		return d.handBack(0), true
	}
	defer leave()
	if d.job.external {
		return d.runExternal(ctx, cancel)
	}
	return d.runTransactional(ctx)
}

// failed settles an attempt whose work was rolled back, or whose claim was released.
func (d *delivery) failed(err error) driver.Settlement {
	switch {
	case d.abort.Err() != nil: // the shutdown's fault, not the message's
		return d.handBack(0)
	case is[permanent](err) && d.settings.DropPermanent:
		return d.drop(slog.LevelWarn, "dropped a message after a permanent error", err)
	case is[permanent](err):
		return d.bury(ReasonPermanent, err)
	}
	return d.retryOrBury(err)
}

func (d *delivery) retryOrBury(err error) driver.Settlement {
	if d.msg.Dead || d.msg.Attempt > d.settings.MaxRetries {
		return d.buryUnlessDone(ReasonExhausted, err)
	}
	return d.retry(err)
}

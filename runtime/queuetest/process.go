package queuetest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A process simulates one consumer process, into which [Crash] may inject a fault. It wraps the store, as
// the calls to the store show how far a delivery has come. It embeds the store so that it need only
// override some methods.
//
// A real crash would end the test too. So a crashed process keeps running, but none of its calls reach the
// store, and they return whatever lets the runtime finish the delivery at once.
type process struct {
	*clockedStore
	fault       fault  // empty for a process that runs normally
	whilePaused func() // for the fault overtaken, delivers the duplicate

	claim    atomic.Pointer[driver.Bid] // the claim that the process has acquired for an external handler
	injected atomic.Bool                // whether the fault has happened
	crashed  atomic.Bool
	deadIDs  sync.Map // has the id of each message whose dead letter the process has stored

	writeOutsideTx atomic.Pointer[error] // the error of a call of a batch handler that has written outside its tx
}

var errCrash = errors.New("queuetest simulates a crash here")

// crashesAt is called when a delivery reaches the point of the fault f. It crashes the process if f is the
// process's fault, and reports whether the process has crashed, now or before.
func (p *process) crashesAt(f fault) bool {
	if p.fault == f {
		p.crashed.Store(true)
	}
	return p.crashed.Load()
}

// expireLease ends the lease of the process's claim, if it has one, so that no test has to wait for that.
func (p *process) expireLease(ctx context.Context) error {
	claim := p.claim.Load()
	if claim == nil {
		return nil
	}
	claim.Lease = 0
	_, err := p.Renew(ctx, *claim)
	return err
}

// asSeenByBroker returns the settlement that the broker acts on. If the process has crashed, or its ack
// is lost, the broker hears nothing, and delivers the message again when its lease ends.
func (p *process) asSeenByBroker(s driver.Settlement) driver.Settlement {
	ackIsLost := p.fault == lostAck && s.Action == driver.Ack
	if !p.crashed.Load() && !ackIsLost {
		return s
	}
	p.injected.Store(true)
	return driver.Settlement{Message: s.Message, Action: driver.Retry, Delay: time.Minute}
}

func (p *process) Lookup(ctx context.Context, scope, key string) (driver.Claim, error) {
	if p.crashed.Load() {
		return driver.Claim{State: driver.Done}, nil
	}
	return p.clockedStore.Lookup(ctx, scope, key)
}

func (p *process) Acquire(ctx context.Context, b driver.Bid) (bool, error) {
	won, err := p.clockedStore.Acquire(ctx, b)
	if !won {
		return false, err
	}
	p.claim.Store(&b)
	return !p.crashesAt(afterClaim), err
}

func (p *process) Release(ctx context.Context, b driver.Bid) error {
	if p.crashed.Load() {
		return nil
	}
	return p.clockedStore.Release(ctx, b)
}

// Complete is where most faults happen. The function work is a transactional handler, or what an external
// handler has passed to Delivery.Commit. It is nil if an external handler has returned without that call.
func (p *process) Complete(
	ctx context.Context, b driver.Bid, r driver.Route, work func(driver.Tx) error,
) (bool, error) {
	if err := p.pauseIfOvertaken(ctx); err != nil {
		return false, err
	}
	if p.crashed.Load() || work == nil && p.crashesAt(afterEffect) {
		return true, nil
	}

	won, err := p.clockedStore.Complete(ctx, b, r, p.withCrashPoints(work))
	if won && p.crashesAt(beforeAck) && work != nil {
		// The error keeps a handler from going on after its Commit. The mark keeps the runtime from
		// trying that Commit again, as it would after an unknown outcome.
		return false, driver.Mark(errCrash, driver.ErrRolledBack)
	}
	return won, err
}

// pauseIfOvertaken injects the fault overtaken, once. The process pauses between an external effect and
// its record, until its lease has expired and a duplicate has been handled.
func (p *process) pauseIfOvertaken(ctx context.Context) error {
	isExternal := p.claim.Load() != nil
	if p.fault != overtaken || !isExternal {
		return nil
	}
	if pausedBefore := p.injected.Swap(true); pausedBefore {
		return nil
	}

	if err := p.expireLease(ctx); err != nil {
		return err
	}
	p.whilePaused()
	return nil
}

// withCrashPoints wraps work so that the process can crash just before or after it, which rolls the
// transaction back. It returns nil if work is nil.
func (p *process) withCrashPoints(work func(driver.Tx) error) func(driver.Tx) error {
	if work == nil {
		return nil
	}
	return func(tx driver.Tx) error {
		if p.crashesAt(afterClaim) {
			return errCrash
		}
		if err := work(tx); err != nil {
			return err
		}
		if p.crashesAt(afterEffect) {
			return errCrash
		}
		return nil
	}
}

func (p *process) RecordAttempts(ctx context.Context, scope, queue, messageID string, a driver.Attempts) error {
	if p.crashed.Load() {
		return nil
	}
	return p.clockedStore.RecordAttempts(ctx, scope, queue, messageID, a)
}

func (p *process) ForgetAttempts(ctx context.Context, scope, queue string, messageIDs []string) error {
	if p.crashed.Load() || p.fault == lostAck {
		return nil
	}
	return p.clockedStore.ForgetAttempts(ctx, scope, queue, messageIDs)
}

func (p *process) SwapPause(ctx context.Context, pause driver.Pause, replaces string) (bool, error) {
	if p.crashed.Load() {
		return true, nil
	}
	return p.clockedStore.SwapPause(ctx, pause, replaces)
}

func (p *process) Bury(ctx context.Context, d driver.DeadLetter, from driver.Origin) error {
	if p.crashed.Load() {
		return nil
	}
	err := p.clockedStore.Bury(ctx, d, from)
	if err == nil {
		p.deadIDs.Store(d.MessageID, true)
	}
	return err
}

func (p *process) hasStoredDeadLetter(m *driver.Message) bool {
	_, stored := p.deadIDs.Load(m.ID)
	return stored
}

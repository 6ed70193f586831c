package queuetest

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A process is the store as one consumer process sees it, which may meet a fault. Once it is dead
// nothing that it does reaches the store, and the answers that it gets only let the runtime return.
type process struct {
	driver.Store
	point    point
	overtake func() // runs while the process is paused

	held         atomic.Pointer[driver.Bid]
	struck, dead atomic.Bool
}

var errCrash = errors.New("queuetest lets the process die here")

// dies reports whether the process is dead, now that it has come to a point.
func (p *process) dies(at point) bool {
	if p.point == at {
		p.dead.Store(true)
	}
	return p.dead.Load()
}

// expire ends the lease of the process's claim.
func (p *process) expire(ctx context.Context) (err error) {
	if held := p.held.Load(); held != nil {
		held.Lease = 0
		_, err = p.Renew(ctx, *held)
	}
	return err
}

func (p *process) Lookup(ctx context.Context, scope, key string) (driver.Claim, error) {
	if p.dead.Load() {
		return driver.Claim{State: driver.Done}, nil
	}
	return p.Store.Lookup(ctx, scope, key)
}

func (p *process) Acquire(ctx context.Context, b driver.Bid) (bool, error) {
	won, err := p.Store.Acquire(ctx, b)
	if won {
		p.held.Store(&b)
	}
	return won && !p.dies(afterClaim), err
}

func (p *process) Release(ctx context.Context, b driver.Bid) error {
	if p.dead.Load() {
		return nil
	}
	return p.Store.Release(ctx, b)
}

func (p *process) Complete(ctx context.Context, b driver.Bid, r driver.Route, work func(driver.Tx) error) (won bool, err error) {
	if external := p.held.Load() != nil; external && p.point == overtaken && !p.struck.Swap(true) {
		if err := p.expire(ctx); err != nil {
			return false, err
		}
		p.overtake()
	}
	if work == nil && p.dies(afterEffect) || p.dead.Load() {
		return true, nil
	}
	if handle := work; handle != nil {
		work = func(tx driver.Tx) error {
			if p.dies(afterClaim) {
				return errCrash
			}
			if err := handle(tx); err != nil || !p.dies(afterEffect) {
				return err
			}
			return errCrash
		}
	}
	if won, err = p.Store.Complete(ctx, b, r, work); won && p.dies(beforeAck) && work != nil {
		// The error keeps a handler from going on after its Commit. The mark keeps the runtime from
		// trying that Commit again, as it would after an unknown outcome.
		return false, driver.Mark(errCrash, driver.ErrRolledBack)
	}
	return won, err
}

func (p *process) Bury(ctx context.Context, d driver.DeadLetter, from driver.Origin) error {
	if p.dead.Load() {
		return nil
	}
	return p.Store.Bury(ctx, d, from)
}

// Limits would wait on the real clock, and for a process that is paused.

func (*process) TakeSlot(context.Context, driver.Slot) (bool, error) { return true, nil }
func (*process) KeepSlot(context.Context, driver.Slot) (bool, error) { return true, nil }

func (*process) TakeTurn(context.Context, string, string, time.Duration) (time.Duration, bool, error) {
	return 0, true, nil
}

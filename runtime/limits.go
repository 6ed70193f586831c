package runtime

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// slotPoll is the time between two tries for a slot.
const slotPoll = 25 * time.Millisecond

func (s *station) limited() bool { return s.settings.MaxConcurrency > 0 || s.settings.RateInterval > 0 }

// admit waits until max_concurrency and rate_limit let a handler start. It comes before the claim,
// so that a process that dies while it waits leaves no doubt. It fails only at shutdown.
func (d *delivery) admit(lost context.CancelCauseFunc) (leave func(), ok bool) {
	leave = func() {}
	if !d.limited() {
		return leave, true
	}
	d.admission.Lock() // one worker asks the store, and the others line up behind it
	defer d.admission.Unlock()
	if d.settings.MaxConcurrency > 0 {
		if leave, ok = d.takeSlot(lost); !ok {
			return nil, false
		}
	}
	if d.settings.RateInterval > 0 && !d.awaitTurn() {
		leave()
		return nil, false
	}
	return leave, true
}

func (d *delivery) takeSlot(lost context.CancelCauseFunc) (leave func(), ok bool) {
	// A busy process would take each slot back the moment it frees it, and starve the others.
	if time.Since(d.yielded) > time.Second {
		sleep(d.stop, 2*slotPoll)
		d.yielded = time.Now()
	}
	slot := driver.Slot{Scope: d.Scope, Queue: d.queue.Name, Of: d.settings.MaxConcurrency, Token: d.bid.Token, Lease: d.Lease}
	for taken := false; !taken; {
		if !d.persist(d.stop, "take a slot", func() (err error) {
			taken, err = d.Store.TakeSlot(d.stop, slot)
			return err
		}) {
			return nil, false
		}
		if !taken {
			sleep(d.stop, slotPoll)
		}
	}
	stop := d.heartbeat("slot", lost, func(ctx context.Context) (bool, error) { return d.Store.KeepSlot(ctx, slot) })
	return func() {
		stop()
		slot.Lease = 0
		_, _ = d.Store.KeepSlot(d.final, slot) // failing that, the lease runs out
	}, true
}

func (d *delivery) awaitTurn() bool {
	for taken := false; !taken; {
		var wait time.Duration
		if !d.persist(d.stop, "take a turn", func() (err error) {
			wait, taken, err = d.Store.TakeTurn(d.stop, d.Scope, d.queue.Name, d.settings.RateInterval)
			return err
		}) || !sleep(d.stop, wait) {
			return false
		}
	}
	return true
}

package runtime

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// slotPoll is the time between two tries for a slot.
const slotPoll = 25 * time.Millisecond

// pushedSlotBackoff takes its place where a platform pushes messages, and allows an event only so
// many calls to the store.
var pushedSlotBackoff = Backoff{Initial: 250 * time.Millisecond, Factor: 2, Max: 30 * time.Second, Jitter: 0.25}

// A limiter enforces a queue's max_concurrency and rate_limit, which the store counts for all processes.
type limiter struct {
	store    driver.Limits
	slot     driver.Slot // without a token
	interval time.Duration
	phases   phases
	retrier  *retrier
	logger   *slog.Logger
	pushed   bool // whether the messages belong to an event, which ends with phases.stop

	mu       sync.Mutex // lets one worker ask the store, while the others wait behind it
	yielded  time.Time  // when other processes last got a chance at a slot
	nextTurn time.Time  // for a message that is handed back, once turns come after the event's end
}

func newLimiter(cfg Config, p phases, c Consumer, r *retrier) *limiter {
	return &limiter{
		store:    cfg.Store,
		slot:     driver.Slot{Scope: cfg.Scope, Queue: c.queue.Name, Of: c.settings.MaxConcurrency, Lease: cfg.Lease},
		interval: c.settings.RateInterval,
		phases:   p, retrier: r, logger: cfg.Logger, yielded: time.Now(),
	}
}

func (l *limiter) isSet() bool { return l.slot.Of > 0 || l.interval > 0 }

// turnTooLate says that a message's turn under rate_limit comes only after the end of its event.
type turnTooLate struct{ wait time.Duration }

func (e turnTooLate) Error() string { return fmt.Sprintf("the next turn is in %v", e.wait) }

// admit waits until the limits let a handler start. It calls lostSlot if the slot's lease is lost.
func (l *limiter) admit(token string, lostSlot context.CancelCauseFunc) (freeSlot func(), err error) {
	freeSlot = func() {}
	if !l.isSet() {
		return freeSlot, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.nextTurn.IsZero() {
		return nil, l.tooLate()
	}
	if l.slot.Of > 0 {
		if freeSlot, err = l.takeSlot(token, lostSlot); err != nil {
			return nil, err
		}
	}
	if l.interval > 0 {
		if err := l.awaitTurn(); err != nil {
			freeSlot()
			return nil, err
		}
	}
	return freeSlot, nil
}

func (l *limiter) takeSlot(token string, lost context.CancelCauseFunc) (free func(), err error) {
	stop := l.phases.stop
	// A busy process would take each slot back the moment it frees it, and starve the others.
	if time.Since(l.yielded) > time.Second {
		sleep(stop, 2*slotPoll)
		l.yielded = time.Now()
	}
	slot := l.slot
	slot.Token = token
	beat := heartbeat{
		what: "slot", lease: slot.Lease, logger: l.logger, lost: lost,
		renew: func(ctx context.Context) (bool, error) { return l.store.KeepSlot(ctx, slot) },
	}
	for try := 1; ; try++ {
		requested, taken, err := l.trySlot(slot, beat)
		if err != nil {
			return nil, err
		}
		if taken {
			stopHeartbeat := beat.start(l.phases.final, requested)
			return func() {
				stopHeartbeat()
				l.freeSlot(slot)
			}, nil
		}
		if l.pushed {
			sleep(stop, pushedSlotBackoff.Delay(try))
		} else {
			sleep(stop, slotPoll)
		}
	}
}

// trySlot asks once for a slot, through any outage. A request that has failed may have taken a
// slot all the same, which would stay unused until its lease ends.
func (l *limiter) trySlot(slot driver.Slot, beat heartbeat) (requested time.Time, taken bool, err error) {
	stop, unsure := l.phases.stop, false
	err = l.retrier.throughOutage(stop, "take a slot", func() (err error) {
		requested = time.Now()
		if unsure {
			taken, err = l.store.KeepSlot(stop, slot)
		}
		if !taken && err == nil {
			taken, err = l.store.TakeSlot(stop, slot)
		}
		if taken && err == nil {
			requested, taken, err = beat.freshen(stop, requested)
		}
		unsure = err != nil
		return err
	})
	if unsure {
		l.freeSlot(slot)
	}
	return requested, taken, err
}

// freeSlot tries for a few seconds. Failing that, the slot's lease runs out.
func (l *limiter) freeSlot(slot driver.Slot) {
	ctx, cancel := context.WithTimeout(l.phases.final, min(patience, slot.Lease))
	defer cancel()
	slot.Lease = 0
	_ = l.retrier.throughOutage(ctx, "free a slot", func() error {
		_, err := l.store.KeepSlot(ctx, slot)
		return err
	})
}

func (l *limiter) awaitTurn() error {
	stop := l.phases.stop
	for taken := false; !taken; {
		var wait time.Duration
		err := l.retrier.throughOutage(stop, "take a turn", func() (err error) {
			wait, taken, err = l.store.TakeTurn(stop, l.slot.Scope, l.slot.Queue, l.interval)
			return err
		})
		if err != nil {
			return err
		}
		if end, ok := stop.Deadline(); ok && l.pushed && time.Until(end) < wait {
			l.nextTurn = time.Now().Add(wait)
			return l.tooLate()
		}
		if !sleep(stop, wait) {
			return stop.Err()
		}
	}
	return nil
}

// tooLate gives each message that is handed back another turn, so that they do not all return at once.
func (l *limiter) tooLate() error {
	wait := min(max(time.Until(l.nextTurn), 0), driver.MaxDelay)
	l.nextTurn = l.nextTurn.Add(l.interval)
	return turnTooLate{wait}
}

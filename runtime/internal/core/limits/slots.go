package limits

import (
	"context"
	"log/slog"
	"time"

	"github.com/qgen-go/qgen/internal/backoff"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/heartbeat"
	"github.com/qgen-go/qgen/runtime/internal/core/outage"
	"github.com/qgen-go/qgen/runtime/internal/core/shutdown"
	"github.com/qgen-go/qgen/runtime/internal/wait"
)

// slotPollInterval is the time between two requests for a slot.
const slotPollInterval = 25 * time.Millisecond

// pushedSlotBackoff replaces slotPollInterval where a platform pushes messages. Such a platform allows only
// so many calls to the store for each batch.
var pushedSlotBackoff = backoff.Policy{Initial: 250 * time.Millisecond, Factor: 2, Max: 30 * time.Second, Jitter: 0.25}

// Slots enforces max_concurrency. The store has that many slots for a queue, and each running handler leases
// one. Use it through a [Limiter].
type Slots struct {
	Store   driver.Limits
	Slot    driver.Slot // describes the queue's slots; its Token is empty
	Pushed  bool        // whether a platform pushes the messages
	Phases  shutdown.Phases
	Retrier *outage.Retrier
	Logger  *slog.Logger

	yieldedAt time.Time // when other processes last got a chance to take a slot
}

// take waits for a slot, and keeps its lease alive until free is called.
func (s *Slots) take(ctx context.Context, token string, onLost context.CancelCauseFunc) (free func(), err error) {
	s.yieldToOtherProcesses(ctx)

	slot := s.Slot
	slot.Token = token
	beat := heartbeat.Heartbeat{
		Of:     "slot",
		Lease:  slot.Lease,
		Logger: s.Logger,
		Renew:  func(ctx context.Context) (bool, error) { return s.Store.KeepSlot(ctx, slot) },
		OnLost: onLost,
	}
	for try := 1; ; try++ {
		requestedAt, taken, err := s.tryTake(ctx, slot, beat)
		if err != nil {
			return nil, err
		}
		if taken {
			stopHeartbeat := beat.Start(s.Phases.Final, requestedAt)
			return func() {
				stopHeartbeat()
				s.free(slot)
			}, nil
		}

		pause := slotPollInterval
		if s.Pushed {
			pause = pushedSlotBackoff.Delay(try)
		}
		wait.Sleep(ctx, pause) // If ctx has ended, the next tryTake returns an error.
	}
}

// yieldToOtherProcesses pauses briefly once a second. A busy process would otherwise take each slot again
// the moment that it frees it, and no other process would ever get one.
func (s *Slots) yieldToOtherProcesses(ctx context.Context) {
	switch {
	case s.yieldedAt.IsZero():
		s.yieldedAt = time.Now()
	case time.Since(s.yieldedAt) > time.Second:
		wait.Sleep(ctx, 2*slotPollInterval)
		s.yieldedAt = time.Now()
	}
}

// tryTake asks for a slot once, and waits out any outage.
func (s *Slots) tryTake(
	stop context.Context, slot driver.Slot, beat heartbeat.Heartbeat,
) (requestedAt time.Time, taken bool, err error) {
	ctx, cancel := s.Phases.ForLeaseRequest(stop)
	defer cancel()

	// A request that has failed may have taken a slot all the same. That slot would stay unused until its
	// lease ends, so the next request asks for it first.
	lastRequestFailed := false
	err = s.Retrier.Do(stop, "take a slot", func() (err error) {
		requestedAt = time.Now()
		if lastRequestFailed {
			taken, err = s.Store.KeepSlot(ctx, slot)
		}
		if !taken && err == nil {
			taken, err = s.Store.TakeSlot(ctx, slot)
		}
		if taken && err == nil {
			requestedAt, taken, err = beat.RenewIfDue(ctx, requestedAt)
		}
		lastRequestFailed = err != nil
		return err
	})
	if taken && err == nil {
		err = stop.Err() // No handler starts once a pause or the shutdown has begun.
	}
	if err != nil && (taken || lastRequestFailed) {
		s.free(slot)
	}
	return requestedAt, taken, err
}

// free ends the lease of a slot. It tries only for a few seconds, since the lease runs out by itself too.
func (s *Slots) free(slot driver.Slot) {
	ctx, cancel := context.WithTimeout(s.Phases.Final, min(shutdown.CleanupTimeout, slot.Lease))
	defer cancel()
	slot.Lease = 0
	_ = s.Retrier.Do(ctx, "free a slot", func() error {
		_, err := s.Store.KeepSlot(ctx, slot)
		return err
	})
}

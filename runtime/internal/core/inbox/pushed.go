package inbox

import (
	"context"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// This file is for a platform that pushes messages, where nothing can run in the background.

// IsDue reports whether the last look at the pauses has found a message due in the inbox, and for how long.
func (s *Snoozer) IsDue() (overdue time.Duration, isDue bool) {
	overdue = time.Duration(s.alarm.overdue.Load())
	return overdue, len(s.alarm.due) > 0
}

// A BatchFunc calls settle once for each message of a batch, from any goroutine, and then reports whether the
// queue can take another batch.
type BatchFunc func(batch []*driver.Message, settle func(driver.Settlement)) (goOn bool)

// Drain passes the due messages of the inbox to process, in batches, and returns how many those were. It stops
// at limit messages.
func (s *Snoozer) Drain(limit int, process BatchFunc) (count int, _ error) {
	c := s.config
	consumer := c.Consumer
	consumer.Lease += holdWithin(c.Phases.Stop, consumer.Hold) // To extend the leases would cost calls to the store.
	inbox := c.Store.SubscribeToSnoozed(c.Scope, consumer)
	defer func() { _ = inbox.Close() }() // Every message is settled by then.

	for goOn := true; goOn && count < limit && !c.Phases.Stopping(); {
		batch, err := inbox.Poll(c.Phases.Stop, min(consumer.BatchSize, limit-count))
		if len(batch) == 0 {
			return count, err
		}
		count += len(batch)

		var mu sync.Mutex
		var settlements []driver.Settlement
		goOn = process(batch, func(each driver.Settlement) {
			mu.Lock()
			defer mu.Unlock()
			settlements = append(settlements, each)
		})
		err = c.Retrier.Do(c.Phases.Final, "settle messages", func() error {
			return inbox.Settle(c.Phases.Final, settlements)
		})
		if err != nil {
			return count, err
		}
	}
	return count, nil
}

// holdWithin returns the time that a batch can take, which ends with ctx at the latest.
func holdWithin(ctx context.Context, hold time.Duration) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return max(min(hold, time.Until(deadline)), 0)
	}
	return hold
}

// KeepHandedBack moves messages that were to be handed back to the inbox, and returns their acks. If that fails,
// it returns the settlements as they are. The caller must pass the result to [attemptlog.Log.ForgetAcked], once.
func (s *Snoozer) KeepHandedBack(handBacks []driver.Settlement) []driver.Settlement {
	var waits []Wait
	var acks []driver.Settlement
	for _, each := range handBacks {
		history, err := s.config.Attempts.Load(s.config.Phases.Final, each.Message)
		if err != nil {
			return handBacks
		}
		waits = append(waits, Wait{Message: each.Message, Next: history, Delay: each.Delay})
		acks = append(acks, driver.Settlement{Message: each.Message, Action: driver.Ack})
	}
	if len(waits) == 0 || !s.Keep(waits...) {
		return handBacks
	}
	return acks
}

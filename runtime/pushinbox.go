package runtime

import (
	"errors"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// This file fills and reads the inboxes for Process and Maintain.

const (
	// maxDrained is how many messages one call of Maintain takes from all inboxes together. That is as many as the
	// largest batch has, so a platform's limits on one event hold for it too, such as D1's on the number of queries.
	maxDrained = driver.MaxBatchCount
	// overdueAfter is how long a message may be due in the inbox before Process stops leaving it to Maintain.
	overdueAfter = 2 * time.Minute
)

// processPushed processes a batch that a platform has pushed. While the queue is paused, it moves to the inbox those
// messages that their broker could lose.
func (q queueParts) processPushed(msgs []*driver.Message, settle func(driver.Settlement)) {
	var mu sync.Mutex
	var forInbox []driver.Settlement
	q.consumer.ProcessBatch(msgs, func(s driver.Settlement) {
		if !q.consumer.BelongsInInbox(s) {
			settle(s)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		forInbox = append(forInbox, s)
	})

	if len(forInbox) > 0 {
		settlements := q.snoozer.KeepHandedBack(forInbox)
		q.consumer.Attempts.ForgetAcked(q.consumer.Phases.Final, settlements)
		for _, s := range settlements {
			settle(s)
		}
	}
}

// drainIfOverdue runs one batch from the inbox if Maintain does not keep up with that, or is never called.
func (q queueParts) drainIfOverdue() error {
	overdue, isDue := q.inboxIsDue()
	if !isDue || overdue < overdueAfter || q.gate.IsPaused() {
		return nil
	}
	c := q.consumer
	c.Logger.WarnContext(c.Phases.Final, "messages are overdue in the inbox; a Worker needs a cron trigger to run them",
		"overdue", overdue.Round(time.Second))
	_, err := q.drainInbox(c.BatchSize)
	return err
}

// drainInboxes runs the messages that the last look at the pauses has found due, and reports whether there were any.
func drainInboxes(queues []queueParts) (ranAny bool, _ error) {
	var due []queueParts
	for _, q := range queues {
		if _, isDue := q.inboxIsDue(); isDue {
			due = append(due, q)
		}
	}

	var errs []error
	left := maxDrained
	for len(due) > 0 && left > 0 {
		// A queue gets an equal share of what is left. If it uses all of that, it gets another after the others.
		q, share := due[0], max(left/len(due), 1)
		due = due[1:]
		count, err := q.drainInbox(share)
		left -= count
		errs = append(errs, err)
		if count == share && err == nil && !q.gate.IsPaused() {
			due = append(due, q)
		}
	}
	return left < maxDrained, errors.Join(errs...)
}

func (q queueParts) inboxIsDue() (overdue time.Duration, isDue bool) {
	if q.snoozer == nil {
		return 0, false
	}
	return q.snoozer.IsDue()
}

// drainInbox runs at most limit messages. A paused queue gets one batch, from which a breaker can take its probe.
func (q queueParts) drainInbox(limit int) (count int, _ error) {
	return q.snoozer.Drain(limit, func(batch []*driver.Message, settle func(driver.Settlement)) bool {
		q.consumer.ProcessBatch(batch, settle)
		return !q.gate.IsPaused()
	})
}

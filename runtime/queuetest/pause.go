package queuetest

import (
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Pause stops the deliveries of a queue until [Queues.Resume], as an operator would. The queue must have a consumer.
func (q *Queues) Pause(queue string) {
	q.t.Helper()
	q.checkConsumed(queue)
	q.clockIsInUse = true
	_, err := q.store.pauses.Pause(q.t.Context(), q.config.Scope, queue, "")
	check(q.t, err)
}

// Resume ends the pause that [Queues.Pause] has begun. It ends neither a throttle nor the pause of a breaker.
func (q *Queues) Resume(queue string) {
	q.t.Helper()
	q.checkConsumed(queue)
	_, err := q.store.pauses.End(q.t.Context(), q.config.Scope, queue, driver.PausedByOperator)
	check(q.t, err)
}

// Paused reports whether anything pauses a queue now: [Queues.Pause], a throttle or its breaker.
func (q *Queues) Paused(queue string) bool {
	q.t.Helper()
	q.checkConsumed(queue)
	_, paused := q.pausedUntil()[queue]
	return paused
}

// Reports returns the errors that [runtime.Config.OnError] would have got so far, such as the alert of a breaker.
func (q *Queues) Reports() []error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.reports)
}

// pausedUntil returns, for each paused queue, when it may next get a message. For a breaker, that is its next probe.
func (q *Queues) pausedUntil() map[string]time.Duration {
	q.t.Helper()
	if q.store.CheckPauses() != nil {
		return nil
	}
	pauses, err := q.store.Pauses(q.t.Context(), q.config.Scope)
	check(q.t, err)

	until := map[string]time.Duration{}
	for _, p := range pauses.Records {
		if !p.InForce(pauses.Now) {
			continue
		}
		end := never
		if p.Cause == driver.PausedByBreaker {
			end = q.broker.sinceStart(p.NextProbe)
		} else if !p.Until.IsZero() {
			end = q.broker.sinceStart(p.Until)
		}
		until[p.Queue] = max(until[p.Queue], end)
	}
	return until
}

package queuetest

import (
	"fmt"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// Deliver delivers each message that is due, and also those that the handlers send. It delivers one at a time, except
// to a batch handler.
func (q *Queues) Deliver() Results {
	q.t.Helper()
	return q.Advance(0)
}

// Advance moves the clock forward by d, and delivers each message, each retry and each tick of a schedule when it
// is due.
func (q *Queues) Advance(d time.Duration) Results {
	q.t.Helper()
	end := q.broker.clock() + d
	results := q.deliverUntil(end)
	q.broker.advanceTo(end)
	return results
}

// Drain moves the clock forward and delivers messages, until none is left on a queue that has a consumer. It waits
// out a throttle and a breaker, but leaves a queue that [Queues.Pause] has paused. It does not wait for a tick.
func (q *Queues) Drain() Results {
	q.t.Helper()
	return q.deliverUntil(never)
}

// Redeliver delivers the last message again, as a broker does if the message's ack was lost. On a queue with
// order_by, the copy waits behind the other messages of its order key. If there are any, Redeliver returns no result.
func (q *Queues) Redeliver() Results {
	q.t.Helper()
	if q.lastDelivered == nil {
		q.t.Fatal("queuetest: Redeliver needs a message that was delivered before")
	}
	again := *q.lastDelivered
	again.delivery.Attempt++
	q.catchUp()
	if !q.broker.admit(&again) {
		return nil
	}
	return q.deliver(&again)
}

// maxDeliveries ends a test whose messages never run out. It does not count one delivery of each message that waits
// at the start.
const maxDeliveries = 10_000

// deliverUntil delivers each message that is due by the time end, on a queue that has a consumer.
func (q *Queues) deliverUntil(end time.Duration) Results {
	q.t.Helper()
	if len(q.consumers) == 0 {
		q.t.Fatal("queuetest: there is no consumer to deliver to; call Consume first")
	}
	q.clockIsInUse = true
	q.catchUp()
	q.maintain()

	var results Results
	limit := maxDeliveries + q.broker.waitingCount()
	for deliveries := 0; deliveries <= limit; {
		m, due := q.broker.peek(q.opensAt())
		maintenance := q.nextMaintenance()
		switch {
		case min(due, maintenance) > end || due == never && end == never:
			return results
		case maintenance <= due:
			q.broker.advanceTo(maintenance)
			q.maintain()
		default:
			if q.takeInTurn(m, due) {
				batch := q.fillBatch(m)
				results = append(results, q.deliverWithFault(batch)...)
				deliveries += len(batch)
			}
		}
	}
	q.t.Fatalf("queuetest: the queues are not empty after %d deliveries; for a handler that keeps sending, snoozing "+
		"or failing behind a breaker, or for a schedule with many ticks, use Advance with a shorter time", limit)
	return nil
}

// takeInTurn takes m from the broker at the given time. It reports false if m must wait for its turn in its order key.
func (q *Queues) takeInTurn(m *message, at time.Duration) bool {
	q.t.Helper()
	q.broker.take(m, at)
	q.endCancellable(m)
	return q.broker.admit(m)
}

// opensAt returns, for each queue that has a consumer, the time from which it takes messages.
func (q *Queues) opensAt() map[string]time.Duration {
	q.t.Helper()
	pausedUntil := q.pausedUntil()
	opensAt := map[string]time.Duration{}
	for name := range q.consumers {
		opensAt[name] = pausedUntil[name]
	}
	return opensAt
}

// deliver delivers messages of one queue at the same time, to a process that has no fault.
func (q *Queues) deliver(msgs ...*message) Results {
	q.t.Helper()
	return q.deliverTo(&process{clockedStore: q.store}, msgs...)
}

// deliverTo delivers messages of one queue at the same time to p, and returns once they are settled.
// A process that crashes has no results.
func (q *Queues) deliverTo(p *process, msgs ...*message) Results {
	q.t.Helper()
	recorder := &resultRecorder{now: q.broker.clock()}
	cfg := q.config
	cfg.Store = p
	cfg.Observer = recorder
	if q.fault != twoAtOnce {
		cfg.Workers = 1 // The messages that leave a batch then run in the same order each time.
	}

	var batch []*driver.Message
	for _, m := range msgs {
		q.lastDelivered = new(*m) // This is a copy, as settling changes m.
		delivery := m.delivery
		delivery.Receipt = m
		batch = append(batch, &delivery)
	}

	consumer := q.consumers[batch[0].Queue.Name]
	settle := func(s driver.Settlement) { q.broker.settle(p.asSeenByBroker(s), p.hasStoredDeadLetter(s.Message)) }
	check(q.t, runtime.Process(q.t.Context(), cfg, consumer, batch, settle))
	q.relay()
	q.checkNoWriteOutsideTx(p, recorder.results)

	if p.crashed.Load() {
		check(q.t, p.expireLease(q.t.Context()))
		return nil
	}
	return recorder.results
}

// checkNoWriteOutsideTx ends the test if a handler has written outside its transaction.
func (q *Queues) checkNoWriteOutsideTx(p *process, results Results) {
	q.t.Helper()
	const explanation = "writes outside its tx, and waited for the lock that its tx holds. " +
		"Such a write is not undone when the attempt fails, so it would be doubled. The error was:"
	if err := p.writeOutsideTx.Load(); err != nil {
		q.t.Fatalf("queuetest: the batch handler of %s %s %v", results[0].Queue, explanation, *err)
	}
	for _, r := range results {
		if r.Handled && isWriteOutsideTx(r.Err) {
			q.t.Fatalf("queuetest: the handler for %s %s %v", r.Key, explanation, r.Err)
		}
	}
}

// isWriteOutsideTx reports whether a handler has failed on SQLite's write lock. Only the handler's own transaction can
// have held that lock.
func isWriteOutsideTx(err error) bool { return strings.Contains(fmt.Sprint(err), "database is locked") }

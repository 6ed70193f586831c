package queuetest

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// Deliver delivers each message that is due, one at a time, and also those that the handlers send.
func (q *Queues) Deliver() Results {
	q.t.Helper()
	return q.Advance(0)
}

// Advance moves the clock forward by d, and delivers each message and each retry when it is due.
func (q *Queues) Advance(d time.Duration) Results {
	q.t.Helper()
	end := q.broker.clock() + d
	results := q.deliverUntil(end)
	q.broker.advanceTo(end)
	return results
}

// Drain moves the clock forward and delivers messages, until none is left on a queue that has a consumer.
func (q *Queues) Drain() Results {
	q.t.Helper()
	return q.deliverUntil(math.MaxInt64)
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

// maxDeliveries ends a test whose handler keeps sending messages to its own queue.
const maxDeliveries = 10_000

// deliverUntil delivers each message that is due by the time end, on a queue that has a consumer.
func (q *Queues) deliverUntil(end time.Duration) Results {
	q.t.Helper()
	if len(q.consumers) == 0 {
		q.t.Fatal("queuetest: there is no consumer to deliver to; call Consume first")
	}
	q.catchUp()

	var results Results
	for {
		m := q.broker.takeNext(end, q.hasConsumer)
		if m == nil {
			return results
		}
		if q.broker.admit(m) {
			results = append(results, q.deliverWithFault(m)...)
		}
		if len(results) > maxDeliveries {
			q.t.Fatalf("queuetest: the queues are not empty after %d deliveries; "+
				"for a handler that keeps sending, use Advance with a shorter time", maxDeliveries)
		}
	}
}

func (q *Queues) hasConsumer(m *message) bool {
	_, ok := q.consumers[m.delivery.Queue.Name]
	return ok
}

// deliver delivers messages of one queue at the same time, to a process that has no fault.
func (q *Queues) deliver(msgs ...*message) Results {
	q.t.Helper()
	return q.deliverTo(&process{Store: q.config.Store}, msgs...)
}

// deliverTo delivers messages of one queue at the same time to p, and returns once they are settled.
// A process that crashes has no results.
func (q *Queues) deliverTo(p *process, msgs ...*message) Results {
	q.t.Helper()
	recorder := &resultRecorder{now: q.broker.clock()}
	cfg := q.config
	cfg.Store = p
	cfg.Observer = recorder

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
	q.checkNoWriteOutsideTx(recorder.results)

	if p.crashed.Load() {
		check(q.t, p.expireLease(q.t.Context()))
		return nil
	}
	return recorder.results
}

// checkNoWriteOutsideTx ends the test if a handler has failed on SQLite's write lock. Only the handler's own
// transaction can have held that lock.
func (q *Queues) checkNoWriteOutsideTx(results Results) {
	q.t.Helper()
	for _, r := range results {
		if r.Handled && strings.Contains(fmt.Sprint(r.Err), "database is locked") {
			q.t.Fatalf("queuetest: the handler for %s writes outside its tx, "+
				"and waited for the lock that its tx holds. "+
				"Such a write is not undone when the attempt fails, so it would be doubled. The error was: %v",
				r.Key, r.Err)
		}
	}
}

// relay moves the messages that have been sent through the store, or redriven, from its outbox to the broker. Their
// delays then start on the test's clock.
func (q *Queues) relay() {
	q.t.Helper()
	ctx := q.t.Context()
	outbox, err := q.tables.OutboxMessages(ctx, q.config.Scope)
	check(q.t, err)
	for _, m := range outbox {
		if !q.broker.redrive(messageID{queue: m.Queue.Name, id: m.Outgoing.ID}) {
			check(q.t, q.broker.Send(ctx, m.Queue, []driver.Outgoing{m.Outgoing}))
		}
		check(q.t, q.tables.DeleteMessage(ctx, m.Seq))
	}
}

package queuetest

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// Deliver delivers each message that is due, one at a time, with those that its handler sends.
func (q *Queues) Deliver() Results {
	q.t.Helper()
	return q.Advance(0)
}

// Advance moves the clock on by d, and delivers each message and each retry at its time.
func (q *Queues) Advance(d time.Duration) Results {
	q.t.Helper()
	end := q.broker.advance(0) + d
	results := q.deliverUntil(end)
	q.broker.advance(end - q.broker.advance(0))
	return results
}

// Drain moves the clock on until no message is left for a consumer.
func (q *Queues) Drain() Results {
	q.t.Helper()
	return q.deliverUntil(math.MaxInt64)
}

// Redeliver delivers the last message again, as a broker does that has missed its ack.
func (q *Queues) Redeliver() Results {
	q.t.Helper()
	if q.last == nil {
		q.t.Fatal("queuetest: Redeliver needs a message that was delivered before")
	}
	again := *q.last
	again.Attempt++
	return q.deliver(&again)
}

// endless is a number of deliveries that only a handler reaches which keeps sending to itself.
const endless = 10_000

func (q *Queues) deliverUntil(end time.Duration) (results Results) {
	q.t.Helper()
	if len(q.consumers) == 0 {
		q.t.Fatal("queuetest: there is no consumer to deliver to; call Consume first")
	}
	consumed := func(m *message) bool {
		_, ok := q.consumers[m.Queue.Name]
		return ok
	}
	q.relay()
	for m := q.broker.next(end, consumed); m != nil; m = q.broker.next(end, consumed) {
		if results = append(results, q.deliverWithFault(m)...); len(results) > endless {
			q.t.Fatalf("queuetest: the queues are not empty after %d deliveries; for a handler that keeps sending, use Advance with a shorter time", endless)
		}
	}
	return results
}

// deliver runs one process that meets no fault, with msgs at once.
func (q *Queues) deliver(msgs ...*message) Results {
	q.t.Helper()
	return q.run(&process{}, msgs...)
}

func (q *Queues) run(p *process, msgs ...*message) Results {
	q.t.Helper()
	cfg, seen := q.config, &observer{at: q.broker.advance(0)}
	p.Store, cfg.Store, cfg.Observer = cfg.Store, p, seen
	batch := make([]*driver.Message, len(msgs))
	for i, m := range msgs {
		q.last, m.Receipt = new(*m), m
		batch[i] = new(m.Message)
	}
	check(q.t, runtime.Process(q.t.Context(), cfg, q.consumers[msgs[0].Queue.Name], batch, func(s driver.Settlement) {
		if p.dead.Load() || p.point == lostAck && s.Action == driver.Ack {
			p.struck.Store(true)
			s = driver.Settlement{Message: s.Message, Action: driver.Retry, Delay: time.Minute} // when its lease ends
		}
		q.broker.settle(s.Message.Receipt.(*message), s)
	}))
	q.relay()
	for _, r := range seen.results {
		if r.Handled && strings.Contains(fmt.Sprint(r.Err), "database is locked") {
			q.t.Fatalf("queuetest: the handler for %s writes outside its tx, and waited for the lock that its tx holds. "+
				"Such a write is not undone when the attempt fails, so it would be doubled. The error was: %v", r.Key, r.Err)
		}
	}
	if p.dead.Load() {
		check(q.t, p.expire(q.t.Context()))
		return nil
	}
	return seen.results
}

// relay moves what transactions have sent to the broker, whose clock then counts their delays.
func (q *Queues) relay() {
	q.t.Helper()
	ctx := q.t.Context()
	outbox, err := q.tables.OutboxMessages(ctx, q.config.Scope)
	check(q.t, err)
	for _, m := range outbox {
		check(q.t, q.broker.Send(ctx, m.Queue, []driver.Outgoing{m.Outgoing}))
		check(q.t, q.tables.DeleteMessage(ctx, m.Seq))
	}
}

type observer struct {
	at      time.Duration
	mu      sync.Mutex
	results Results
}

func (*observer) Send(ctx context.Context, _ driver.Queue, _ []driver.Outgoing) (context.Context, func(error)) {
	return ctx, func(error) {}
}

func (o *observer) Deliver(ctx context.Context, q driver.Queue, msg *driver.Message) (context.Context, func(driver.Result)) {
	return ctx, func(r driver.Result) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.results = append(o.results, Result{r, q.Name, msg.Attempt, o.at})
	}
}

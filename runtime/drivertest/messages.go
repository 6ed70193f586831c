package drivertest

import (
	"context"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// The helpers in this file send and read messages without the runtime.

// toOutbox is the route to the outbox of the default scope.
var toOutbox = driver.Route{Relay: true}

func (r *rig) driverQueue() driver.Queue {
	return driver.Queue{Name: r.queue.Name, Retention: r.queue.Retention, KeyedByID: r.queue.KeyedByID}
}

func outgoing(bodies ...string) (batch []driver.Outgoing) {
	for _, body := range bodies {
		batch = append(batch, driver.Outgoing{Body: []byte(body)})
	}
	return batch
}

// put sends bodies as one batch.
func (r *rig) put(bodies ...string) {
	r.Helper()
	if r.outbox {
		r.commitSend(toOutbox, outgoing(bodies...))
	} else {
		r.ok(r.Broker.Send(r.ctx, r.driverQueue(), outgoing(bodies...)))
	}
}

// commitSend sends a batch in a transaction of the application's own.
func (r *rig) commitSend(route driver.Route, batch []driver.Outgoing) {
	r.Helper()
	tx := must(r.SQL.BeginTx(r.ctx, nil))(r)
	defer func() { _ = tx.Rollback() }()
	r.ok(r.Store.SendIn(r.ctx, tx, route, r.driverQueue(), batch))
	r.ok(tx.Commit())
}

// subscribe reads the queue until the end of the test.
func (r *rig) subscribe(lease time.Duration) driver.Subscription {
	r.Helper()
	return r.subscribeAs(driver.Consumer{Lease: lease})
}

// subscribeAs is subscribe for a consumer with further settings. It fills in the queue.
func (r *rig) subscribeAs(c driver.Consumer) driver.Subscription {
	r.Helper()
	if r.outbox {
		return r.closeAtEnd(r.Store.Outbox(r.ctx, "", c.Lease))
	}
	c.Queue = r.driverQueue()
	return r.closeAtEnd(r.Broker.Subscribe(r.ctx, c))
}

func (r *rig) closeAtEnd(sub driver.Subscription, err error) driver.Subscription {
	r.Helper()
	r.ok(err)
	r.Cleanup(func() { _ = sub.Close() })
	return sub
}

func (r *rig) fetch(sub driver.Subscription) *driver.Message {
	r.Helper()
	return r.fetchUpTo(sub, 1)[0]
}

func (r *rig) fetchUpTo(sub driver.Subscription, limit int) []*driver.Message {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, r.giveUp)
	defer cancel()
	msgs, err := sub.Fetch(ctx, limit)
	r.assert(ctx.Err() == nil, "no message came within %v", r.giveUp)
	r.ok(err)
	r.assert(len(msgs) >= 1 && len(msgs) <= limit, "Fetch returned %d messages for a limit of %d", len(msgs), limit)
	return msgs
}

// receive fetches until each of bodies has come, in any order, and returns the messages by body.
// Any other message fails the test, as does a second copy.
func (r *rig) receive(sub driver.Subscription, bodies ...string) map[string]*driver.Message {
	r.Helper()
	got := map[string]*driver.Message{}
	for len(got) < len(bodies) {
		for _, msg := range r.fetchUpTo(sub, driver.MaxBatchCount) {
			body := string(msg.Body)
			r.assert(slices.Contains(bodies, body) && got[body] == nil, "an unexpected message came: %.40q", body)
			got[body] = msg
		}
	}
	return got
}

// next returns the next message, which must have the given body.
func (r *rig) next(sub driver.Subscription, body string) *driver.Message {
	r.Helper()
	return r.receive(sub, body)[body]
}

// wantNothingDue shows without a wait that no message is due: a new one must be the next to come.
func (r *rig) wantNothingDue(sub driver.Subscription) {
	r.Helper()
	r.put("marker")
	r.settle(sub, r.next(sub, "marker"), driver.Ack, 0)
}

func (r *rig) settle(sub driver.Subscription, msg *driver.Message, action driver.Action, delay time.Duration) {
	r.Helper()
	r.ok(sub.Settle(r.ctx, []driver.Settlement{{Message: msg, Action: action, Delay: delay}}))
}

// wantSameMessage compares what must not change from one delivery to the next.
func (r *rig) wantSameMessage(again, first *driver.Message) {
	r.Helper()
	r.equal("the id of a later delivery", again.ID, first.ID)
	r.equal("the body of a later delivery", string(again.Body), string(first.Body))
	r.equal("the timestamp of a later delivery", again.Timestamp.UnixMilli(), first.Timestamp.UnixMilli())
}

// endedContext returns a context that has been cancelled.
func (r *rig) endedContext() context.Context {
	ctx, cancel := context.WithCancel(r.ctx)
	cancel()
	return ctx
}

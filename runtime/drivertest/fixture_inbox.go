package drivertest

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// An inboxFixture drives one [driver.Inbox] as the runtime would. The first byte of each body is its order key.
type inboxFixture struct {
	*fixture
	driver.Inbox
	route  driver.Route
	ways   []atomicWay
	sends  int                 // how many sends have been made, to take the ways in turn
	outbox driver.Subscription // nil unless the route has Relay
}

// forEachInbox runs a test with an inbox for each route.
func (f *fixture) forEachInbox(o driver.Order, test func(*inboxFixture)) {
	for i, route := range f.routes() {
		f.queue.Name = fmt.Sprint("events-", i)
		f.t.Logf("with Route.Relay %v", route.Relay)
		test(f.openInbox(route, o))
	}
}

// openInbox opens the inbox of the test's queue, or skips the test if the store has none. It sets o.KeyOf, which
// finds no key in a body that starts with a question mark.
func (f *fixture) openInbox(route driver.Route, o driver.Order) *inboxFixture {
	f.t.Helper()
	store := optional[driver.Orderer](f, "the store", f.store)
	optional[driver.AtomicOutbox](f, "the store", f.store)
	o.KeyOf = func(body []byte) string {
		if body[0] == '?' {
			return ""
		}
		return string(body[:1])
	}
	consumer := driver.Consumer{Queue: f.driverQueue(), Lease: time.Hour, Ordered: true}
	inbox := must(store.Inbox(f.ctx, route, consumer, o))(f)
	f.closeAtEnd(inbox, nil)

	in := &inboxFixture{fixture: f, Inbox: inbox, route: route, ways: f.atomicWays(route)}
	arrivals := inbox.Arrivals()
	f.equal("whether Arrivals returns nil", arrivals == nil, route.Relay)
	if route.Relay {
		in.outbox = f.closeAtEnd(f.store.Outbox(f.ctx, "", time.Hour))
	} else {
		in.admitInBackground(f.closeAtEnd(arrivals, nil))
	}
	return in
}

// admitInBackground passes the store's own arrivals to Admit, until the test ends.
func (in *inboxFixture) admitInBackground(arrivals driver.Subscription) {
	var running sync.WaitGroup
	in.t.Cleanup(running.Wait)
	running.Go(func() {
		for in.ctx.Err() == nil {
			if err := admitNext(in.ctx, arrivals, in.Inbox); err != nil && in.ctx.Err() == nil {
				in.t.Errorf("admit the inbox's arrivals: %v", err)
				return
			}
		}
	})
}

func admitNext(ctx context.Context, arrivals driver.Subscription, inbox driver.Inbox) error {
	msgs, err := arrivals.Fetch(ctx, driver.MaxBatchCount)
	if err != nil {
		return err
	}
	if err := inbox.Admit(ctx, msgs); err != nil {
		return err
	}
	var acks []driver.Settlement
	for _, msg := range msgs {
		acks = append(acks, driver.Settlement{Message: msg, Action: driver.Ack})
	}
	return arrivals.Settle(ctx, acks)
}

// put sends bodies as one batch, in the next of the store's ways, and brings them to the inbox.
func (in *inboxFixture) put(bodies ...string) {
	in.t.Helper()
	way := in.ways[in.sends%len(in.ways)]
	in.sends++
	in.noError(way.send(in.ctx, in.batchOf(withOrderKeys(bodies...))))
	in.relay(bodies...)
}

// relay takes bodies from the outbox to the inbox, if they were sent there. The last one arrives first.
func (in *inboxFixture) relay(bodies ...string) {
	in.t.Helper()
	if !in.route.Relay {
		return
	}
	got := in.fromOutbox(bodies...)
	var msgs []*driver.Message
	for i := range bodies {
		msgs = append(msgs, got[bodies[len(bodies)-1-i]])
	}
	in.admit(msgs...)
}

// fromOutbox returns messages from the outbox by their bodies, as a broker would deliver them after a relay.
func (in *inboxFixture) fromOutbox(bodies ...string) map[string]*driver.Message {
	in.t.Helper()
	got := in.receive(in.outbox, bodies...)
	for body, msg := range got {
		in.assert(msg.Header[driver.OrderHeader] != "", "the message %q has no driver.OrderHeader", body)
		in.settle(in.outbox, msg, driver.Ack, 0)
		got[body] = &driver.Message{ID: msg.ID, Body: msg.Body, Header: msg.Header, Attempt: 1, Timestamp: time.Now()}
	}
	return got
}

func (in *inboxFixture) admit(msgs ...*driver.Message) {
	in.t.Helper()
	in.noError(in.Admit(in.ctx, msgs))
}

// due expects that exactly these bodies are due, and returns their messages. It sends a marker with an order key of
// its own, and anything else that comes before the marker fails the test.
func (in *inboxFixture) due(bodies ...string) map[string]*driver.Message {
	in.t.Helper()
	got := in.receive(in, bodies...)
	in.put("marker")
	in.ack(in.next(in, "marker"))
	return got
}

// only expects that one body is due, and returns its message.
func (in *inboxFixture) only(body string) *driver.Message {
	in.t.Helper()
	return in.due(body)[body]
}

// drain expects that bodies come one at a time in this order, and acks them.
func (in *inboxFixture) drain(bodies ...string) {
	in.t.Helper()
	for _, body := range bodies {
		in.ack(in.next(in, body))
	}
}

func (in *inboxFixture) ack(msg *driver.Message) {
	in.t.Helper()
	in.settle(in, msg, driver.Ack, 0)
}

// again ends a delivery with a retry or a hand-back, and returns the next, which must be of the same message.
func (in *inboxFixture) again(msg *driver.Message, action driver.Action) *driver.Message {
	in.t.Helper()
	in.settle(in, msg, action, 0)
	return in.next(in, string(msg.Body))
}

// bury makes a dead letter of a delivery, and reports whether it was stored.
func (in *inboxFixture) bury(msg *driver.Message) bool {
	in.t.Helper()
	from := driver.Origin{Queue: in.driverQueue(), Route: in.route}
	return must(in.Bury(in.ctx, msg, in.letterOf(msg), from))(in.fixture)
}

package drivertest

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// subscriptionTests hold a broker's [driver.Subscription] to its contract.
var subscriptionTests = map[string]func(*rig){
	"an unsettled message comes back, and an acked one does not": leaseEndsUnlessAcked,
	"each settlement of a batch has its own action and delay":    settlementsOfABatch,
	"a fetch keeps to its limit, and does not wait to fill it":   fetchKeepsToItsLimit,
	"a poll is a fetch that does not wait":                       pollDoesNotWait,
	"an extension starts the lease again":                        extensionStartsTheLeaseAgain,

	"a message is retried past any limit, and stays the same": func(r *rig) {
		sub := r.subscribeAs(driver.Consumer{
			Lease: time.Hour, BatchSize: 10, MaxRetries: 2, RetryDelay: time.Hour, DeadLetterQueue: r.queue.Name + "-dlq",
		})
		r.put("1")
		first := r.fetch(sub)
		// Cloudflare Queues allow 100 retries, and then move a message to their own dead letter queue.
		for msg := first; msg.Attempt <= 101; {
			r.settle(sub, msg, driver.Retry, 0)
			again := r.next(sub, "1")
			if again.Dead {
				r.assert(msg.Attempt > 2, "the message is Dead after %d attempts, with MaxRetries 2", msg.Attempt)
				break
			}
			r.wantSameMessage(again, first)
			r.equal("the attempt after a retry", again.Attempt, msg.Attempt+1)
			msg = again
		}
	},

	"the error of a retry comes with the next attempt": func(r *rig) {
		sub := r.subscribe(time.Hour)
		r.put("1")
		msg, kept := r.fetch(sub), false
		r.equal("the last error of a first delivery", msg.LastError, "")
		for _, text := range []string{`it's "5 €" \ 💥`, "another\nerror"} {
			r.ok(sub.Settle(r.ctx, []driver.Settlement{{Message: msg, Action: driver.Retry, Error: text}}))
			msg = r.fetch(sub)
			kept = kept || msg.LastError != ""
			if kept {
				r.equal("the last error", msg.LastError, text)
			}
		}
		if !kept {
			r.notApplicable("the broker does not keep errors")
		}
	},

	"a hand-back keeps the message, and a settlement can be repeated": func(r *rig) {
		r.queue.KeyedByID = true // on other queues a broker may hand a message back as a new one
		sub := r.subscribe(time.Hour)
		r.put("1")
		first := r.fetch(sub)
		r.settle(sub, first, driver.HandBack, 0)
		second := r.fetch(sub)
		r.wantSameMessage(second, first)
		r.assert(second.Attempt == 1 || second.Attempt == 2, "the attempt after a hand-back is %d", second.Attempt)

		retry := driver.Settlement{Message: second, Action: driver.Retry}
		r.ok(sub.Settle(r.ctx, []driver.Settlement{retry}))
		r.ok(sub.Settle(r.ctx, []driver.Settlement{retry}))
		ack := driver.Settlement{Message: r.next(sub, "1"), Action: driver.Ack}
		r.ok(sub.Settle(r.ctx, []driver.Settlement{ack}))

		// The broker has now forgotten the message, which must not affect the rest of a call.
		r.put("2")
		other := driver.Settlement{Message: r.next(sub, "2"), Action: driver.Retry}
		r.ok(sub.Settle(r.ctx, []driver.Settlement{ack, retry, other}))
		r.next(sub, "2")
	},

	"a free hand-back spends no attempt, and a stale settlement changes nothing": func(r *rig) {
		sub := r.subscribe(time.Hour)
		r.put("1")
		stale := r.fetch(sub)
		if !stale.FreeHandBack {
			r.notApplicable("the broker counts a delivery that is handed back")
		}
		r.settle(sub, stale, driver.HandBack, time.Millisecond)
		msg := r.fetch(sub)
		r.equal("the attempt after a free hand-back", msg.Attempt, 1)
		r.settle(sub, stale, driver.HandBack, 0)
		r.settle(sub, stale, driver.Ack, 0)
		r.settle(sub, msg, driver.Retry, 0)
		r.equal("the attempt after stale settlements", r.fetch(sub).Attempt, 2)
	},

	"a waiting fetch holds up no other call": func(r *rig) {
		sub := r.subscribe(time.Hour)
		r.put("1")
		msg := r.fetch(sub)
		fetch := begin("Fetch", func() ([]*driver.Message, error) { return sub.Fetch(r.ctx, 1) })
		r.assert(!fetch.endsWithin(headStart), "Fetch returned while the only message was leased")
		must(begin("Extend or Settle", func() (any, error) {
			if err := sub.Extend(r.ctx, []*driver.Message{msg}); err != nil {
				return nil, err
			}
			return nil, sub.Settle(r.ctx, []driver.Settlement{{Message: msg, Action: driver.Retry}})
		}).result(r))(r)
		r.equal("the number of messages", len(must(fetch.result(r))(r)), 1)
	},

	"consumers share the messages of a queue": func(r *rig) {
		const senders, each = 4, 10
		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		fetched := make(chan *driver.Message)
		// A broker with a dead letter queue of its own reads that too, and must be as safe there.
		consumer := driver.Consumer{Lease: time.Hour, DeadLetterQueue: r.queue.Name + "-dlq"}
		one, another := r.subscribeAs(consumer), r.subscribeAs(consumer)
		for _, sub := range []driver.Subscription{one, one, another} {
			consumer := begin("Fetch", func() (any, error) { return nil, fetchInto(ctx, sub, fetched) })
			r.Cleanup(func() {
				if _, err := consumer.result(r); err != nil {
					r.Error(err)
				}
			})
		}
		r.winners(senders, func(i int) (bool, error) {
			return true, r.Broker.Send(ctx, r.driverQueue(), outgoing(numbered(senders * each)[i*each:][:each]...))
		})
		seen := map[string]bool{}
		for range senders * each {
			body := string(await(r, fetched).Body)
			r.assert(!seen[body], "the message %s was delivered twice within its lease", body)
			seen[body] = true
		}
	},

	"closing a subscription loses no message": func(r *rig) {
		closed := r.subscribe(time.Second)
		r.put("unsettled")
		first := r.fetch(closed)
		r.ok(closed.Close())
		r.wantSameMessage(r.fetch(r.subscribe(time.Second)), first)
	},
}

// fetchInto passes on the messages of sub until ctx ends.
func fetchInto(ctx context.Context, sub driver.Subscription, fetched chan<- *driver.Message) error {
	for ctx.Err() == nil {
		msgs, err := sub.Fetch(ctx, 3)
		if err != nil && ctx.Err() == nil {
			return err
		}
		for _, msg := range msgs {
			select {
			case fetched <- msg:
			case <-ctx.Done():
			}
		}
	}
	return nil
}

func leaseEndsUnlessAcked(r *rig) {
	const lease = time.Second
	sub := r.subscribe(lease)
	r.put("acked")
	r.settle(sub, r.fetch(sub), driver.Ack, 0)
	start := time.Now()
	r.put("unsettled")
	// Two leases pass, so that the acked message would be back even if its own had ended late.
	var previous *driver.Message
	for leases := range 3 {
		msg := r.fetch(sub)
		r.assert(string(msg.Body) == "unsettled", "an unexpected message came: %q", msg.Body)
		if previous != nil {
			r.notEarly("the end of a lease", start, time.Duration(leases)*lease)
			r.wantSameMessage(msg, previous)
			// It can grow by more than one, where a server also counts a delivery that reached nobody.
			r.assert(msg.Attempt > previous.Attempt, "the attempt after a lease has ended is still %d", msg.Attempt)
		}
		previous = msg
	}
}

func settlementsOfABatch(r *rig) {
	const delay = 1200 * time.Millisecond // a broker that counts in seconds must round it up
	sub := r.subscribe(time.Hour)
	bodies := []string{"late retry", "ack", "late hand-back", "retry", "hand-back"}
	r.put(bodies...)
	got, start := r.receive(sub, bodies...), time.Now()
	r.ok(sub.Settle(r.ctx, []driver.Settlement{
		{Message: got["late retry"], Action: driver.Retry, Delay: driver.MaxDelay},
		{Message: got["ack"], Action: driver.Ack},
		{Message: got["late hand-back"], Action: driver.HandBack, Delay: 30 * time.Minute},
		{Message: got["retry"], Action: driver.Retry, Delay: delay},
		{Message: got["hand-back"], Action: driver.HandBack, Delay: delay},
	}))
	for due := map[string]bool{"retry": true, "hand-back": true}; len(due) > 0; {
		body := string(r.fetch(sub).Body)
		r.assert(due[body], "an unexpected message came: %q", body)
		r.notEarly("the "+body, start, delay)
		delete(due, body)
	}
	r.wantNothingDue(sub)
}

func fetchKeepsToItsLimit(r *rig) {
	sub := r.subscribe(time.Hour)
	r.put(numbered(7)...)
	seen := map[string]bool{}
	for len(seen) < 7 { // the last fetch cannot be full
		for _, msg := range r.fetchUpTo(sub, 3) {
			r.assert(!seen[string(msg.Body)], "the message %s was delivered twice within its lease", msg.Body)
			r.equal("the attempt", msg.Attempt, 1)
			seen[string(msg.Body)] = true
		}
	}
}

func pollDoesNotWait(r *rig) {
	poller := optional[driver.Poller](r, "the subscription", r.subscribe(time.Hour))
	poll := func() []*driver.Message {
		msgs := must(begin("Poll", func() ([]*driver.Message, error) { return poller.Poll(r.ctx, 2) }).result(r))(r)
		r.assert(len(msgs) <= 2, "Poll returned %d messages for a limit of 2", len(msgs))
		return msgs
	}
	r.equal("the number of messages from an empty queue", len(poll()), 0)
	r.put(numbered(3)...)
	count := 0
	r.waitUntil("Poll has returned each message", func() bool {
		count += len(poll())
		return count >= 3
	})
	r.equal("the number of messages polled within a lease", count+len(poll()), 3)
}

// extensionStartsTheLeaseAgain also holds a broker that cannot extend a lease to adding
// [driver.Consumer.Hold]. Either way, a message stays hidden for a lease after its extension.
func extensionStartsTheLeaseAgain(r *rig) {
	const lease, hold, extendAfter = 2 * time.Second, 2 * time.Second, 600 * time.Millisecond
	sub := r.subscribeAs(driver.Consumer{Lease: lease, Hold: hold})
	var fetched, extended time.Time
	r.waitUntil("the machine is fast enough to extend a lease in time", func() bool {
		r.put("a", "b")
		fetched = time.Now()
		got := r.receive(sub, "a", "b")
		time.Sleep(extendAfter)
		extended = time.Now()
		r.ok(sub.Extend(r.ctx, []*driver.Message{got["a"], got["b"]}))
		if time.Since(fetched) < lease*2/3 {
			return true
		}
		r.settle(sub, got["a"], driver.Ack, 0)
		r.settle(sub, got["b"], driver.Ack, 0)
		return false
	})
	r.fetch(sub)
	r.notEarly("the end of an extended lease", extended, lease)
	if time.Since(fetched) >= lease+hold {
		r.notApplicable("the broker adds Consumer.Hold to a lease, in place of extending it")
	}
}

package drivertest

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// inboxTests check the contracts of [driver.Orderer] and [driver.Inbox], and the places that an atomic send gives
// to messages with order keys.
var inboxTests = testGroup{
	"only the first of a key is due, until its last delivery is acked": func(f *fixture) {
		f.forEachInbox(driver.Order{}, onlyTheFirstIsDue)
	},

	"messages come in the order in which their sends commit": func(f *fixture) {
		f.forEachInbox(driver.Order{}, func(in *inboxFixture) {
			eachWayKeepsTheOrder(in)
			overlappingSendsKeepTheOrder(in)
		})
	},

	"a dead letter blocks its key, unless the queue continues": func(f *fixture) {
		f.forEachInbox(driver.Order{}, func(in *inboxFixture) {
			in.put("a1", "a2")
			stale := in.next(in, "a1")
			current := in.again(stale, driver.HandBack)
			f.equal("the result of Bury for a message that was fetched again", in.bury(stale), false)
			f.equal("the dead letters after that Bury", f.countAlerts("", f.queue.Name), 0)

			f.equal("the result of Bury", in.bury(current), true)
			f.equal("the body of the dead letter", string(f.nextAlert().Body), "a1")
			f.settle(in, current, driver.HandBack, 0) // brings the message back if Bury has left it there
			f.noError(in.Repair(f.ctx))
			in.put("a3", "b1")
			in.only("b1")
		})

		f.queue.Name = "continued"
		in := f.openInbox(toOutbox, driver.Order{ContinueAfterDeadLetter: true})
		in.put("c1", "c2", "c3")
		f.equal("the result of Bury", in.bury(in.next(in, "c1")), true)
		f.equal("the body of the dead letter", string(f.nextAlert().Body), "c1")
		in.only("c2")
	},

	"an early message waits, and its gap is returned once":           earlyMessageWaits,
	"a message is admitted as it is, also twice or without a number": messagesAreAdmittedAsTheyAre,

	"a key goes on after a program without order has acked its first": func(f *fixture) {
		if !f.storeIsBroker() {
			f.notApplicable("the store is not the broker")
		}
		in := f.openInbox(driver.Route{}, driver.Order{})
		in.put("a1", "a2", "a3")
		older := f.subscribe(time.Hour)
		f.settle(older, f.next(older, "a1"), driver.Ack, 0)

		ctx, cancel := context.WithCancel(f.ctx)
		defer cancel()
		fetch := inBackground("Fetch", func() ([]*driver.Message, error) { return in.Fetch(ctx, 1) })
		f.waitUntil("Repair has made the next message due", func() bool {
			f.noError(in.Repair(f.ctx))
			return fetch.endsWithin(headStart)
		})
		f.equal("the message after the repair", string(must(fetch.result(f))(f)[0].Body), "a2")
		in.due()
	},
}

func onlyTheFirstIsDue(in *inboxFixture) {
	in.put("a1", "a2", "A1", "A2") // Order keys differ in case.
	first := in.due("a1", "A1")
	in.settle(in, first["A1"], driver.Retry, time.Hour)

	stale := in.again(first["a1"], driver.Retry)
	in.equal("the attempt after a retry", stale.Attempt, 2)
	current := in.again(stale, driver.HandBack)
	in.ack(stale)
	in.noError(in.Repair(in.ctx))
	in.due()

	in.ack(current)
	in.ack(current) // Settle may be called again.
	second := in.only("a2")
	in.equal("the attempt of a message that has waited", second.Attempt, 1)

	in.wantSweepToKeepANewClaim("in an inbox")
}

// eachWayKeepsTheOrder sends to one key in each way that the store has. A send that rolls back must leave no gap.
func eachWayKeepsTheOrder(in *inboxFixture) {
	var sent []string
	for _, way := range in.ways {
		if way.rollBack != nil {
			in.noError(way.rollBack(in.batchOf(withOrderKeys("a rolled back"))))
		}
		bodies := []string{"a from " + way.name, "a from " + way.name + " too"}
		in.noError(way.send(in.ctx, in.batchOf(withOrderKeys(bodies...))))
		sent = append(sent, bodies...)
	}
	in.relay(sent...)
	in.drain(sent...)
}

// overlappingSendsKeepTheOrder makes a second send while the first is open. The store may let it wait. If it lets it
// commit, that message must come first.
func overlappingSendsKeepTheOrder(in *inboxFixture) {
	store := in.store.(driver.AtomicOutbox)
	send := func(tx any, body string) error {
		return store.SendAllIn(in.ctx, tx, in.route, in.batchOf(withOrderKeys(body)))
	}
	in.put("b holds the key")
	holder := in.next(in, "b holds the key")

	var second *backgroundCall[any]
	var overtook bool
	in.noError(in.inOwnTx(func(tx any) error {
		err := send(tx, "b began first")
		second = inBackground("SendAllIn", func() (any, error) { return nil, send(nil, "b began second") })
		overtook = second.endsWithin(headStart)
		return err
	}))
	must(second.result(in.fixture))(in.fixture)
	in.relay("b began first", "b began second")

	in.ack(holder)
	msg := in.fetch(in)
	if overtook {
		in.equal("the message whose send committed first", string(msg.Body), "b began second")
	}
	in.due()
	in.ack(msg)
	in.assert(string(in.fetch(in).Body) != string(msg.Body), "the message %q came twice", msg.Body)
}

func earlyMessageWaits(f *fixture) {
	in := f.openInbox(toOutbox, driver.Order{})
	otherProcess := f.openInbox(toOutbox, driver.Order{})
	bodies := []string{"a1", "a2", "a3", "a4"}
	f.noError(in.ways[0].send(f.ctx, f.batchOf(withOrderKeys(bodies...))))
	msgs := in.fromOutbox(bodies...)

	in.admit(msgs["a4"])
	in.due()
	in.admit(msgs["a3"], msgs["a1"])
	in.drain("a1")
	f.noError(in.Repair(f.ctx))
	in.due()

	newGaps := func(inbox driver.Inbox, age time.Duration) []driver.Gap { return must(inbox.NewGaps(f.ctx, age))(f) }
	f.equal("the number of gaps that have lasted an hour", len(newGaps(in, time.Hour)), 0)
	var gaps []driver.Gap
	f.waitUntil("NewGaps returns the gap", func() bool {
		gaps = newGaps(in, time.Millisecond)
		return len(gaps) > 0
	})
	f.equal("the gaps", gaps, []driver.Gap{{OrderKey: "a", Number: 2}})
	f.equal("the number of gaps that are returned again", len(newGaps(otherProcess, time.Millisecond)), 0)

	otherProcess.admit(msgs["a2"])
	in.drain("a2", "a3", "a4")
}

func messagesAreAdmittedAsTheyAre(f *fixture) {
	in := f.openInbox(toOutbox, driver.Order{})
	batch := withOrderKeys("a1")
	batch[0].Header = fullHeader()
	f.noError(in.ways[0].send(f.ctx, f.batchOf(batch)))
	sent := in.fromOutbox("a1")["a1"]
	sent.Attempt = 3

	in.admit(sent)
	got := f.next(in, "a1")
	f.equal("the id", got.ID, sent.ID)
	f.equal("the attempt", got.Attempt, 3)
	f.wantHeader("the admitted message", got.Header, fullHeader())

	// A message comes again if the broker has missed its ack, while the first copy is there or after it has gone.
	in.admit(sent)
	in.due()
	in.ack(got)
	in.drain("a1")
	in.admit(sent)
	in.drain("a1")

	// These are from a sender that is not qgen.
	for _, body := range []string{"b1", "b2", "?1", "?2"} {
		in.admit(&driver.Message{ID: body, Body: []byte(body), Attempt: 1, Timestamp: time.Now()})
	}
	in.ack(in.due("b1", "?1", "?2")["b1"])
	in.drain("b2")
}

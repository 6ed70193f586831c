package drivertest

import (
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// sendInOwnTx sends orders in a transaction of the application's own, and commits it or rolls it back.
func (f *fixture) sendInOwnTx(commit bool, orders ...string) {
	f.t.Helper()
	tx := must(f.db.BeginTx(f.ctx, nil))(f)
	f.noError(f.sendVia(f.ctx, f.config.Sender(tx), orders...))
	if commit {
		f.noError(tx.Commit())
	} else {
		f.noError(tx.Rollback())
	}
}

// sendsOnlyIfItCommits has a handler send a message on each of two attempts, of which the first fails. Only the
// message of the second attempt may arrive.
func sendsOnlyIfItCommits(f *fixture) {
	work := func(c call, tx runtime.Tx) error {
		if c.delivery.Attempt > 1 {
			return f.sendVia(c.ctx, tx, "committed")
		}
		if err := f.sendVia(c.ctx, tx, "rolled back"); err != nil {
			return err
		}
		return errInjected
	}

	f.start(func(c call) error {
		switch {
		case c.msg.Order != "first":
			return f.writeEffect(c)
		case f.external:
			return c.delivery.Commit(c.ctx, func(tx runtime.Tx) error { return work(c, tx) })
		}
		return work(c, c.tx)
	})

	f.send("first")
	f.wantRetry(1, 30*time.Second)
	f.wantAcks(2)
	f.wantEffects("committed")
}

// sendTests check sends that are part of a transaction, and the relay that takes them from the outbox to the broker.
var sendTests = testGroup{
	"through a handler's tx": sendsOnlyIfItCommits,

	"through Commit and the outbox": func(f *fixture) {
		f.external = true
		f.relayThroughOutbox()
		sendsOnlyIfItCommits(f)
	},

	"through the application's own transaction": func(f *fixture) {
		f.sendInOwnTx(false, "rolled back")
		f.sendInOwnTx(true, "committed")
		f.start(f.writeEffect)
		f.wantAcks(1)
		f.wantEffects("committed")
	},

	"an open transaction that has sent holds up no other message": func(f *fixture) {
		if _, single := f.store.(driver.SingleWriter); single {
			f.notApplicable("the store is a driver.SingleWriter")
		}
		tx := must(f.db.BeginTx(f.ctx, nil))(f)
		defer func() { _ = tx.Rollback() }()
		f.noError(f.sendVia(f.ctx, f.config.Sender(tx), "pending"))

		// Each of these messages is retried once and then acked.
		f.send(numbered(20)...)
		f.start(f.failAfterWriting(2, returns(errInjected)))
		for range 40 {
			f.nextSettlement()
		}
		f.wantEffects(numbered(20)...)
	},

	"the outbox is read only by the relay of its scope": func(f *fixture) {
		f.relayThroughOutbox()
		f.config.Scope = "other"
		f.sendInOwnTx(true, "other")
		f.config.Scope = ""
		f.sendInOwnTx(true, "ours")

		f.run()
		msg := f.fetch(f.subscribe(time.Hour))
		f.equal("the message that was relayed", string(msg.Body), `{"order":"ours","amount":1}`)

		outbox := must(f.store.Outbox(f.ctx, "other", time.Hour))(f)
		left := f.fetch(outbox)
		want := driver.Queue{Name: "payments", Retention: time.Hour}
		f.equal("the queue of the other scope's message", left.Queue, want)
		f.noError(outbox.Close())
	},

	"several relays outlast an outage and a lost reply": func(f *fixture) {
		f.relayThroughOutbox()
		f.failTimes("Send", 4)
		f.failTimes("after Send", 1)
		f.sendInOwnTx(true, numbered(250)...)

		f.run()
		f.run()
		f.start(f.writeEffect)

		f.waitUntil("the handler has run 250 times", func() bool { return f.calls.Load() == 250 })
		for _, order := range numbered(250) {
			f.waitUntil("order "+order+" is done", func() bool { return f.lookup(order).State == driver.Done })
		}
		f.wantEffects(numbered(250)...)
	},

	"a relay that dies after it has published is followed by another": func(f *fixture) {
		f.relayThroughOutbox()
		f.message.Key = nil
		f.queue.KeyedByID = true
		if _, anonymous := f.broker.(driver.Anonymous); anonymous {
			tx := must(f.db.BeginTx(f.ctx, nil))(f)
			unspied := runtime.Config{Broker: f.broker, Store: f.store}
			err := f.sendVia(f.ctx, unspied.Sender(tx), "1")
			f.noError(tx.Rollback())
			refused := err != nil && strings.Contains(err.Error(), "$id")
			f.assert(refused, "a send that needs its id was not refused for an Anonymous broker: %v", err)
			f.notApplicable("the broker is a driver.Anonymous, so a queue that is keyed by id is not relayed")
		}

		// The test plays the relay that dies: it sends the message on, and does not ack it in the outbox.
		f.sendInOwnTx(true, "1")
		outbox := must(f.store.Outbox(f.ctx, "", 100*time.Millisecond))(f)
		msg := f.fetch(outbox)
		f.noError(f.broker.Send(f.ctx, msg.Queue, []driver.Outgoing{{ID: msg.ID, Body: msg.Body}}))
		f.noError(outbox.Close())

		relayed := f.whenCalled("after Send", 1)
		f.start(func(c call) error { return insertEffect(c.ctx, c.tx, c.delivery.ID+c.msg.Order) })
		await(f, "the second relay to send the message", relayed)
		f.wantAcks(1)
		f.wantEffects(msg.ID + "1")
	},
}

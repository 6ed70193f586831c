package drivertest

import (
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// throughOutbox makes the runtime take the broker for another database, even if it is the store.
func (r *rig) throughOutbox() { r.config.Store = &spy{nil, r.Store, r} }

func (r *rig) sendInOwnTx(commit bool, orders ...string) {
	r.Helper()
	tx := must(r.SQL.BeginTx(r.ctx, nil))(r)
	r.ok(r.sendVia(r.ctx, r.config.Sender(tx), orders...))
	if commit {
		r.ok(tx.Commit())
	} else {
		r.ok(tx.Rollback())
	}
}

// sendsIfItCommits has a handler send a message of its own on each of two attempts.
func sendsIfItCommits(r *rig) {
	work := func(c call, tx runtime.Tx) error {
		if err := r.sendVia(c.ctx, tx, []string{"rolled back", "committed"}[c.Attempt-1]); err != nil || c.Attempt == 2 {
			return err
		}
		return errInjected
	}
	r.start(func(c call) error {
		switch {
		case c.Order != "first":
			return r.effect(c)
		case r.external:
			return c.Commit(c.ctx, func(tx runtime.Tx) error { return work(c, tx) })
		}
		return work(c, c.tx)
	})
	r.send("first")
	r.wantRetry(1, 30*time.Second)
	r.wantAcks(2)
	r.wantEffects("committed")
}

var sendTests = map[string]func(*rig){
	"through a handler's tx": sendsIfItCommits,

	"through Commit and the outbox": func(r *rig) {
		r.external = true
		r.throughOutbox()
		sendsIfItCommits(r)
	},

	"through the application's own transaction": func(r *rig) {
		r.sendInOwnTx(false, "rolled back")
		r.sendInOwnTx(true, "committed")
		r.start(r.effect)
		r.wantAcks(1)
		r.wantEffects("committed")
	},

	"an open transaction that has sent holds up no other message": func(r *rig) {
		if _, single := r.Store.(driver.SingleWriter); single {
			r.notApplicable("the store is a driver.SingleWriter")
		}
		tx := must(r.SQL.BeginTx(r.ctx, nil))(r)
		defer func() { _ = tx.Rollback() }()
		r.ok(r.sendVia(r.ctx, r.config.Sender(tx), "pending"))
		r.send(numbered(20)...)
		r.start(r.failAfterWriting(2, returns(errInjected)))
		for range 40 {
			await(r, r.settled)
		}
		r.wantEffects(numbered(20)...)
	},

	"the outbox is read only by the relay of its scope": func(r *rig) {
		r.throughOutbox()
		r.config.Scope = "other"
		r.sendInOwnTx(true, "other")
		r.config.Scope = ""
		r.sendInOwnTx(true, "ours")
		r.run()
		r.equal("the next message", string(r.fetch(r.subscribe(time.Hour)).Body), `{"order":"ours","amount":1}`)
		outbox := must(r.Store.Outbox(r.ctx, "other", time.Hour))(r)
		r.equal("the other's queue", r.fetch(outbox).Queue, driver.Queue{Name: "payments", Retention: time.Hour})
		r.ok(outbox.Close())
	},

	"several relays outlast an outage and a lost reply": func(r *rig) {
		r.throughOutbox()
		r.failing("Send", 4)
		r.failing("after Send", 1)
		r.sendInOwnTx(true, numbered(250)...)
		r.run()
		r.run()
		r.start(r.effect)
		r.eventually(func() bool { return r.calls.Load() == 250 })
		for _, order := range numbered(250) {
			r.eventually(func() bool { return r.claim(order).State == driver.Done })
		}
		r.wantEffects(numbered(250)...)
	},

	"a relay that dies after it has published is followed by another": func(r *rig) {
		r.throughOutbox()
		r.message.Key, r.queue.KeyedByID = nil, true
		if _, anonymous := r.Broker.(driver.Anonymous); anonymous {
			tx := must(r.SQL.BeginTx(r.ctx, nil))(r)
			err := r.sendVia(r.ctx, runtime.Config{Broker: r.Broker, Store: r.Store}.Sender(tx), "1")
			r.ok(tx.Rollback())
			r.equal("whether the send was refused", err != nil && strings.Contains(err.Error(), "$id"), true)
			r.notApplicable("the broker is a driver.Anonymous, so a queue that is keyed by id is not relayed")
		}
		r.sendInOwnTx(true, "1")
		outbox := must(r.Store.Outbox(r.ctx, "", 100*time.Millisecond))(r)
		msg := r.fetch(outbox)
		r.ok(r.Broker.Send(r.ctx, msg.Queue, []driver.Outgoing{{ID: msg.ID, Body: msg.Body}}))
		r.ok(outbox.Close())

		relayed := r.counting("after Send", 1, nil)
		r.start(func(c call) error { return record(c.ctx, c.tx, c.ID+c.Order) })
		await(r, relayed)
		r.wantAcks(1)
		r.wantEffects(msg.ID + "1")
	},
}

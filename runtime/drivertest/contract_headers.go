package drivertest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// headerTests check the contracts of [driver.HeaderKeeper] and [driver.Route.CheckHeaders].
var headerTests = testGroup{
	"a broker delivers them each time, or refuses the send": func(f *fixture) {
		optional[driver.HeaderKeeper](f, "the broker", f.broker)
		sub := f.subscribe(time.Hour)
		header := fullHeader()
		header[driver.OrderHeader] = "stream 1 a%20key"

		// NeedsHeader is not set, as in a send from the relay.
		batch := []driver.Outgoing{{ID: "Relayed-1", Body: []byte("with"), Header: header}, {Body: []byte("without")}}
		f.noError(f.broker.Send(f.ctx, f.driverQueue(), batch))
		got := f.receive(sub, "with", "without")
		f.equal("the header of a message that was sent without one", got["without"].Header["tenant"], "")
		f.wantHeaderInEachDelivery(sub, got["with"], header)

		// These leave little room for a header within the usual limits of 128,000 bytes, 256 KiB and 1 MiB.
		for _, size := range []int{127_000, 256<<10 - 1000, 1<<20 - 1000} {
			large := []driver.Outgoing{{Body: []byte(strings.Repeat("x", size)), Header: header}}
			if f.broker.Send(f.ctx, f.driverQueue(), large) == nil {
				f.wantHeader(fmt.Sprintf("a body of %d bytes", size), f.fetch(sub).Header, header)
			}
		}
	},

	"a store keeps them in its outbox and in a dead letter": func(f *fixture) {
		optional[driver.HeaderKeeper](f, "the store", f.store)
		withHeader := func(body string) []driver.Outgoing {
			return []driver.Outgoing{{Body: []byte(body), Header: fullHeader(), NeedsHeader: true}}
		}
		f.commitSend(toOutbox, withHeader("from SendIn"))
		f.noError(f.inHandlerTx(toOutbox, func(tx driver.Tx) error {
			_, keeps := tx.(driver.HeaderKeeper)
			f.assert(keeps, "the store is a driver.HeaderKeeper, and its Tx is not")
			return tx.Send(f.ctx, f.driverQueue(), withHeader("from a Tx"))
		}))

		outbox := f.closeAtEnd(f.store.Outbox(f.ctx, "", time.Hour))
		for _, msg := range f.receive(outbox, "from SendIn", "from a Tx") {
			f.wantHeaderInEachDelivery(outbox, msg, fullHeader())
		}

		letter := f.letterOf(&driver.Message{ID: "1", Body: []byte("a"), Header: fullHeader()})
		f.noError(f.store.Bury(f.ctx, letter, driver.Origin{Queue: f.driverQueue(), Route: toOutbox}))
		f.wantHeader("a dead letter", f.nextAlert().Header, fullHeader())
	},

	"a store refuses a route that would drop them": func(f *fixture) {
		optional[driver.HeaderKeeper](f, "the store", f.store)
		route := driver.Route{Relay: true, DropsHeaders: true}
		needy := append(outgoing("before a header"),
			driver.Outgoing{Body: []byte("with a header"), Header: fullHeader(), NeedsHeader: true})
		traced := []driver.Outgoing{{Body: []byte("with a trace"), Header: traceHeader()}}

		f.wantRefusal("SendIn", "headers", f.inOwnTx(func(tx any) error {
			return f.store.SendIn(f.ctx, tx, route, f.driverQueue(), needy)
		}))
		f.wantRefusal("Tx.Send", "headers", f.inHandlerTx(route, func(tx driver.Tx) error {
			return tx.Send(f.ctx, f.driverQueue(), needy)
		}))
		for _, way := range f.atomicWays(route) {
			f.wantRefusal(way.name, "headers", way.send(f.ctx, f.batchOf(needy)))
			f.wantRefusal(way.name, "order_by", way.send(f.ctx, f.batchOf(withOrderKeys("a1"))))
		}

		f.commitSend(route, traced)
		f.next(f.closeAtEnd(f.store.Outbox(f.ctx, "", time.Hour)), "with a trace")
	},
}

// fullHeader returns as many headers as a user may send, of almost as many bytes.
func fullHeader() map[string]string {
	header := map[string]string{
		"tenant":                "North",
		"a.b_c-9":               `it's "5 €": \ 💥, <a>  %20`,
		"empty":                 "",
		strings.Repeat("n", 64): strings.Repeat("é", 512),
	}
	for i := len(header); i < 16; i++ {
		header[fmt.Sprint("filler-", i)] = strings.Repeat("x", 235)
	}
	return header
}

// wantHeader expects got to hold each entry of want. An adapter may add entries of its own.
func (f *fixture) wantHeader(what string, got, want map[string]string) {
	f.t.Helper()
	for _, name := range slices.Sorted(maps.Keys(want)) {
		value, present := got[name]
		f.assert(present, "%s lacks the header %q", what, name)
		f.equal(fmt.Sprintf("the header %q of %s", name, what), value, want[name])
	}
}

// wantHeaderInEachDelivery checks a message's header now, after a retry and after a hand-back. It then acks it.
func (f *fixture) wantHeaderInEachDelivery(sub driver.Subscription, msg *driver.Message, want map[string]string) {
	f.t.Helper()
	body := string(msg.Body)
	f.wantHeader(fmt.Sprintf("the message %q", body), msg.Header, want)
	for _, action := range []driver.Action{driver.Retry, driver.HandBack} {
		f.settle(sub, msg, action, 0)
		msg = f.next(sub, body)
		f.wantHeader("the delivery after a "+describe(action), msg.Header, want)
	}
	f.settle(sub, msg, driver.Ack, 0)
}

// wantRefusal expects the error of a call to name the reason.
func (f *fixture) wantRefusal(call, reason string, err error) {
	f.t.Helper()
	f.assert(err != nil, "%s accepted what it must refuse because of %s", call, reason)
	f.wantContains("the error of "+call, err.Error(), reason)
}

// letterOf returns the dead letter of a message on the test's queue.
func (f *fixture) letterOf(msg *driver.Message) driver.DeadLetter {
	return driver.DeadLetter{
		Queue: f.queue.Name, MessageID: msg.ID, Body: msg.Body, Header: msg.Header, Reason: "permanent",
	}
}

// nextAlert returns the dead letter of the test's queue whose alert is due.
func (f *fixture) nextAlert() *driver.DeadLetter {
	f.t.Helper()
	d := must(f.store.NextAlert(f.ctx, "", f.queue.Name, time.Hour))(f)
	f.assert(d != nil, "no dead letter was stored")
	return d
}

package drivertest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// relayTests check the contracts of [driver.Identified], [driver.Checker] and [driver.SharedOutbox].
var relayTests = testGroup{
	"a broker's id does not change": func(f *fixture) {
		broker := optional[driver.Identified](f, "the broker", f.broker)
		id := broker.BrokerID()
		if id == "" {
			f.notApplicable("the broker does not know its id")
		}
		f.wantNothingDue(f.subscribe(time.Hour))
		f.equal("the id after the broker was used", broker.BrokerID(), id)
	},

	"a check refuses what a send would, and nothing else": func(f *fixture) {
		checker := optional[driver.Checker](f, "the broker", f.broker)
		delayed := []driver.Outgoing{
			{ID: "Relayed-1", Body: []byte("1"), Delay: driver.MaxDelay, Header: traceHeader()},
		}
		err := checker.Check(f.driverQueue(), delayed)
		f.assert(err == nil, "Check refused a message for its delay: %v", err)

		for _, body := range [][]byte{
			[]byte("1"),
			[]byte("\xff"),
			bytes.Repeat([]byte("x"), f.queue.MaxMessageSize),
			bytes.Repeat([]byte("x"), 2<<20),
		} {
			what := fmt.Sprintf("%d bytes of %.1q", len(body), body)
			batch := []driver.Outgoing{{Body: body}}
			checkErr := checker.Check(f.driverQueue(), batch)
			sendErr := f.broker.Send(f.ctx, f.driverQueue(), batch)

			f.assert(checkErr == nil || errors.Is(checkErr, driver.ErrRejected),
				"the error of Check for %s is not marked ErrRejected: %v", what, checkErr)
			f.assert((checkErr != nil) == errors.Is(sendErr, driver.ErrRejected),
				"Check and Send disagree about %s: Check returned %v, and Send %v", what, checkErr, sendErr)

			if checkErr != nil && len(body) < driver.MaxBatchBytes {
				err := checker.Check(f.driverQueue(), append(outgoing("1"), batch...))
				f.assert(err != nil, "Check accepted %s as the second of a batch", what)
			}
		}
	},

	"a shared outbox gives each broker its own messages": func(f *fixture) {
		store := optional[driver.SharedOutbox](f, "the store", f.store)
		// The two ids differ only in case, and have characters that are special in JSON and in LIKE.
		ours := driver.Route{Relay: true, Broker: `a "%`}
		theirs := driver.Route{Relay: true, Broker: `A "%`}
		otherScope := driver.Route{Scope: "other", Relay: true, Broker: theirs.Broker}

		f.commitSend(theirs, outgoing("theirs", "theirs too"))
		f.commitSend(theirs, []driver.Outgoing{{Body: []byte("theirs, not due"), Delay: time.Hour}})
		f.commitSend(otherScope, outgoing("in another scope"))
		f.commitSend(toOutbox, outgoing("for any broker"))
		f.commitSend(ours, []driver.Outgoing{{Body: []byte("ours"), Header: traceHeader()}})
		for order, route := range map[string]driver.Route{"ours, from a Tx": ours, "theirs, from a Tx": theirs} {
			must(f.store.Complete(f.ctx, f.bid(order, "t"), route, func(tx driver.Tx) error {
				return tx.Send(f.ctx, f.driverQueue(), outgoing(order))
			}))(f)
		}

		f.equal("the messages that are stranded for an hour", must(store.Stranded(f.ctx, ours, time.Hour))(f), 0)
		time.Sleep(5 * time.Millisecond) // makes each message due for longer than the age of a millisecond below
		f.equal("the stranded messages", must(store.Stranded(f.ctx, ours, time.Millisecond))(f), 3)

		ourOutbox := f.closeAtEnd(store.OutboxFor(f.ctx, ours, time.Hour))
		got := f.receive(ourOutbox, "ours", "ours, from a Tx", "for any broker")
		if header := got["ours"].Header; len(header) > 0 {
			f.equal("the header", header, traceHeader())
		}
		f.equal("the size of a header that was not set", len(got["ours, from a Tx"].Header), 0)

		theirOutbox := f.closeAtEnd(store.OutboxFor(f.ctx, theirs, time.Hour))
		f.receive(theirOutbox, "theirs", "theirs too", "theirs, from a Tx")
	},

	"a shared outbox names the queues with an alert that is due": func(f *fixture) {
		store := optional[driver.SharedOutbox](f, "the store", f.store)
		for i, d := range []driver.DeadLetter{
			{Queue: "due", Reason: "undeliverable"},
			{Queue: "due too", Reason: "undeliverable"},
			{Queue: "postponed", Reason: "undeliverable"},
			{Queue: "another reason", Reason: "invalid"},
			{Queue: "another scope", Reason: "undeliverable", Scope: "other"},
		} {
			d.MessageID = fmt.Sprint(i)
			f.noError(f.store.Bury(f.ctx, d, driver.Origin{}))
		}
		f.equal("the alerts that were taken, and so postponed", f.countAlerts("", "postponed"), 1)

		queues := must(store.QueuesToAlert(f.ctx, "", "undeliverable"))(f)
		f.equal("the queues to alert", slices.Sorted(slices.Values(queues)), []string{"due", "due too"})
	},
}

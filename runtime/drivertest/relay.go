package drivertest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// relayTests hold a pair to the optional interfaces that a relay uses.
var relayTests = map[string]func(*rig){
	"a broker's id does not change": func(r *rig) {
		broker := optional[driver.Identified](r, "the broker", r.Broker)
		id := broker.BrokerID()
		if id == "" {
			r.notApplicable("the broker does not know its id")
		}
		r.wantNothingDue(r.subscribe(time.Hour))
		r.equal("the id after the broker was used", broker.BrokerID(), id)
	},

	"a check refuses what a send would, and nothing else": func(r *rig) {
		checker := optional[driver.Checker](r, "the broker", r.Broker)
		delayed := []driver.Outgoing{{ID: "Relayed-1", Body: []byte("1"), Delay: driver.MaxDelay, Header: trace()}}
		err := checker.Check(r.driverQueue(), delayed)
		r.assert(err == nil, "Check refused a message for its delay: %v", err)

		for _, body := range [][]byte{
			[]byte("1"), []byte("\xff"),
			bytes.Repeat([]byte("x"), r.queue.MaxMessageSize), bytes.Repeat([]byte("x"), 2<<20),
		} {
			what, batch := fmt.Sprintf("%d bytes of %.1q", len(body), body), []driver.Outgoing{{Body: body}}
			checkErr, sendErr := checker.Check(r.driverQueue(), batch), r.Broker.Send(r.ctx, r.driverQueue(), batch)
			r.assert(checkErr == nil || errors.Is(checkErr, driver.ErrRejected),
				"the error of Check for %s is not marked ErrRejected: %v", what, checkErr)
			r.assert((checkErr != nil) == errors.Is(sendErr, driver.ErrRejected),
				"Check and Send disagree about %s: Check returned %v, and Send %v", what, checkErr, sendErr)
			if checkErr != nil && len(body) < driver.MaxBatchBytes {
				err := checker.Check(r.driverQueue(), append(outgoing("1"), batch...))
				r.assert(err != nil, "Check accepted %s as the second of a batch", what)
			}
		}
	},

	"a shared outbox gives each broker its own messages": func(r *rig) {
		store := optional[driver.SharedOutbox](r, "the store", r.Store)
		ours, theirs := driver.Route{Relay: true, Broker: `a "%`}, driver.Route{Relay: true, Broker: `A "%`}
		otherScope := driver.Route{Scope: "other", Relay: true, Broker: theirs.Broker}
		r.commitSend(theirs, outgoing("theirs", "theirs too"))
		r.commitSend(theirs, []driver.Outgoing{{Body: []byte("theirs, not due"), Delay: time.Hour}})
		r.commitSend(otherScope, outgoing("in another scope"))
		r.commitSend(toOutbox, outgoing("for any broker"))
		r.commitSend(ours, []driver.Outgoing{{Body: []byte("ours"), Header: trace()}})
		for order, route := range map[string]driver.Route{"ours, from a Tx": ours, "theirs, from a Tx": theirs} {
			must(r.Store.Complete(r.ctx, r.bid(order, "t"), route, func(tx driver.Tx) error {
				return tx.Send(r.ctx, r.driverQueue(), outgoing(order))
			}))(r)
		}

		r.equal("the messages that are stranded for an hour", must(store.Stranded(r.ctx, ours, time.Hour))(r), 0)
		time.Sleep(5 * time.Millisecond) // each message has now been due for longer than the millisecond below
		r.equal("the stranded messages", must(store.Stranded(r.ctx, ours, time.Millisecond))(r), 3)

		got := r.receive(r.closeAtEnd(store.OutboxFor(r.ctx, ours, time.Hour)), "ours", "ours, from a Tx", "for any broker")
		if header := got["ours"].Header; len(header) > 0 {
			r.equal("the header", header, trace())
		}
		r.equal("the size of a header that was not set", len(got["ours, from a Tx"].Header), 0)
		r.receive(r.closeAtEnd(store.OutboxFor(r.ctx, theirs, time.Hour)), "theirs", "theirs too", "theirs, from a Tx")
	},

	"a shared outbox names the queues with an alert that is due": func(r *rig) {
		store := optional[driver.SharedOutbox](r, "the store", r.Store)
		for i, d := range []driver.DeadLetter{
			{Queue: "due", Reason: "undeliverable"},
			{Queue: "due too", Reason: "undeliverable"},
			{Queue: "put off", Reason: "undeliverable"},
			{Queue: "another reason", Reason: "invalid"},
			{Queue: "another scope", Reason: "undeliverable", Scope: "other"},
		} {
			d.MessageID = fmt.Sprint(i)
			r.ok(r.Store.Bury(r.ctx, d, driver.Origin{}))
		}
		r.equal("the alerts that are put off", r.countAlerts("", "put off"), 1)
		queues := must(store.QueuesToAlert(r.ctx, "", "undeliverable"))(r)
		r.equal("the queues to alert", slices.Sorted(slices.Values(queues)), []string{"due", "due too"})
	},
}

package drivertest

import (
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// outboxTests hold a store to [driver.Outbox]. They run with rig.outbox set.
var outboxTests = map[string]func(*rig){
	"an unsettled message comes back, and an acked one does not": leaseEndsUnlessAcked,
	"each settlement of a batch has its own action and delay":    settlementsOfABatch,
	"a poll is a fetch that does not wait":                       pollDoesNotWait,

	"it holds what was committed for its scope, as it was sent": func(r *rig) {
		tx := must(r.SQL.BeginTx(r.ctx, nil))(r)
		r.ok(r.Store.SendIn(r.ctx, tx, toOutbox, r.driverQueue(), outgoing("rolled back")))
		r.ok(tx.Rollback())
		r.commitSend(driver.Route{Scope: " ", Relay: true}, outgoing("for another scope"))
		r.commitSend(toOutbox, []driver.Outgoing{
			{Body: []byte("delayed"), Delay: driver.MaxDelay},
			{Body: []byte("\x00\xff"), ID: "Given-1", Header: trace()},
			{Body: []byte("plain")},
		})
		sub := r.subscribe(time.Hour)
		got := r.receive(sub, "\x00\xff", "plain")
		r.equal("the queue", got["plain"].Queue, r.driverQueue())
		r.equal("the id that was given", got["\x00\xff"].ID, "Given-1")
		r.assert(got["plain"].ID != "", "a message has no id")
		if header := got["\x00\xff"].Header; len(header) > 0 {
			r.equal("the header", header, trace())
		}
		r.wantNothingDue(sub)
		r.next(r.closeAtEnd(r.Store.Outbox(r.ctx, " ", time.Hour)), "for another scope")
	},

	"a send takes the route of its transaction": func(r *rig) {
		sendInTx := func(order string, route driver.Route) error {
			_, err := r.Store.Complete(r.ctx, r.bid(order, "t"), route, func(tx driver.Tx) error {
				return tx.Send(r.ctx, r.driverQueue(), outgoing(order))
			})
			return err
		}
		if any(r.Broker) == any(r.Store) {
			r.ok(sendInTx("direct", driver.Route{}))
			r.commitSend(driver.Route{}, outgoing("direct too"))
			own := r.closeAtEnd(r.Broker.Subscribe(r.ctx, driver.Consumer{Queue: r.driverQueue(), Lease: time.Hour}))
			r.receive(own, "direct", "direct too")
		}
		r.ok(sendInTx("relayed", toOutbox))
		r.next(r.subscribe(time.Hour), "relayed")

		r.queue.KeyedByID = true
		withoutIDs := driver.Route{Relay: true, NoIDs: true}
		r.assert(sendInTx("keyed by id", withoutIDs) != nil, "Tx.Send accepted what Route.Check refuses")
		tx := must(r.SQL.BeginTx(r.ctx, nil))(r)
		err := r.Store.SendIn(r.ctx, tx, withoutIDs, r.driverQueue(), outgoing("keyed by id"))
		r.ok(tx.Rollback())
		r.assert(err != nil && strings.Contains(err.Error(), "$id"), "SendIn accepted what Route.Check refuses: %v", err)
	},
}

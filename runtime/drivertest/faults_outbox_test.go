package drivertest_test

import (
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

var outboxFaults = contract{
	"SendIn is like [Sender.Send], but sends inside tx, a transaction that the application began itself.": {
		{"sends outside the transaction", "outbox/it holds", `message came: "rolled back"`, func(a *adapter) {
			other := openDB(a.t) // a second transaction on the same database would wait for the first
			a.outbox = other.Outbox
			a.sendIn = func(c ctx, _ any, r driver.Route, q driver.Queue, b batch) error {
				tx := other.Pool().MustBegin()
				if err := other.SendIn(c, tx, r, q, b); err != nil {
					return err
				}
				return tx.Commit()
			}
		}},
		{"ignores a delay", "outbox/it holds", `unexpected message came: "delayed"`,
			editSentIn(func(m *driver.Outgoing) { m.Delay = 0 })},
		{"replaces an id", "outbox/it holds", "the id that was given",
			editSentIn(func(m *driver.Outgoing) { m.ID = "" })},
	},
	"Outbox subscribes to the messages of a scope that are waiting to be relayed.": {
		{"mixes up scopes", "outbox/it holds", `unexpected message came: "for another scope"`,
			editRoute(func(r *driver.Route) { r.Scope = strings.TrimSpace(r.Scope) })},
		{"never acks", "outbox/an unsettled", `unexpected message came: "acked"`, ignoreAction(driver.Ack)},
		{"never ends a lease", "outbox/an unsettled", "no message came", func(a *adapter) {
			a.outbox = func(c ctx, scope string, _ time.Duration) (driver.Subscription, error) {
				return a.db.Outbox(c, scope, time.Hour)
			}
		}},
		{"retries at once", "outbox/each settlement", `unexpected message came: "late retry"`,
			editDelay(driver.Retry, func(time.Duration) time.Duration { return 0 })},
	},
	"A Cloudflare Worker can relay an outbox only if its subscription is a Poller.": {
		{"waits in Poll", "outbox/a poll", "Poll did not return", func(a *adapter) { a.poll = a.fetch }},
	},
	"Only the subscription of an [Outbox] must set it.": {
		{"forgets a queue's retention", "outbox/it holds", "the queue:",
			editFetched(func(m *driver.Message) { m.Queue.Retention = 0 })},
	},
	"Relay is true if the messages go to the scope's outbox, and false if they go to the store's own queue.": {
		{"relays nothing from a handler", "outbox/a send takes", "no message came",
			editTxRoute(func(r *driver.Route) { r.Relay = false })},
		{"relays everything", "outbox/a send takes", "no message came",
			editRoute(func(r *driver.Route) { r.Relay = true })},
	},
	"A queue that is keyed by id cannot be relayed to such a broker": {
		{"lets SendIn take a route without ids", "outbox/a send takes", "SendIn accepted",
			editRoute(func(r *driver.Route) { r.NoIDs = false })},
		{"lets a handler take a route without ids", "outbox/a send takes", "Tx.Send accepted",
			editTxRoute(func(r *driver.Route) { r.NoIDs = false })},
	},
}

func editSentIn(edit func(*driver.Outgoing)) func(*adapter) {
	return func(a *adapter) {
		a.sendIn = func(c ctx, tx any, r driver.Route, q driver.Queue, b batch) error {
			return a.db.SendIn(c, tx, r, q, edited(b, edit))
		}
	}
}

// editRoute changes the route of SendIn.
func editRoute(edit func(*driver.Route)) func(*adapter) {
	return func(a *adapter) {
		a.sendIn = func(c ctx, tx any, r driver.Route, q driver.Queue, b batch) error {
			edit(&r)
			return a.db.SendIn(c, tx, r, q, b)
		}
	}
}

// editTxRoute changes the route of Complete.
func editTxRoute(edit func(*driver.Route)) func(*adapter) {
	return func(a *adapter) {
		a.complete = func(c ctx, b driver.Bid, r driver.Route, w work) (bool, error) {
			edit(&r)
			return a.db.Complete(c, b, r, w)
		}
	}
}

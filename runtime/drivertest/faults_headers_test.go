package drivertest_test

import (
	"maps"
	"strings"

	"github.com/qgen-go/qgen/runtime/driver"
)

var headerFaults = contract{
	"Such a broker must deliver [Outgoing.Header] with each delivery of the message, or else reject the send.": {
		{"drops the order header", "headers/a broker", `lacks the header "qgen-order"`,
			editSentHeader(func(_ []byte, h map[string]string) { delete(h, driver.OrderHeader) })},
		{"drops an empty value", "headers/a broker", `lacks the header "empty"`,
			editSentHeader(func(_ []byte, h map[string]string) { delete(h, "empty") })},
		{"lowers a value", "headers/a broker", `the header "tenant"`,
			editSentHeader(func(_ []byte, h map[string]string) { h["tenant"] = strings.ToLower(h["tenant"]) })},
		{"drops them beside a large body", "headers/a broker", "bytes lacks the header",
			editSentHeader(func(body []byte, h map[string]string) {
				if len(body) > 1_000_000 {
					clear(h)
				}
			})},
		{"drops them at a retry", "headers/a broker", "after a Retry lacks", editFetched(dropHeaderAtRetry)},
		{"hides them from a handler", "events/a header", "the header in attempt 2", editFetched(dropHeaderAtRetry)},
	},
	"Such a store must keep the header in its outbox, and keep [DeadLetter.Header] for a redrive.": {
		{"drops them in SendIn", "headers/a store keeps", `"from SendIn" lacks`,
			editSentIn(func(m *driver.Outgoing) { m.Header = nil })},
		{"drops them in a dead letter", "headers/a store keeps", "a dead letter lacks",
			editStoredLetter(func(d *driver.DeadLetter) { d.Header = nil })},
		{"drops them in SendAllIn", "atomic/each queue", "the message lacks",
			editSentAll(func(m *driver.Outgoing) { m.Header = nil })},
	},
	"A [Tx] of such a store is a HeaderKeeper too.": {
		{"has a Tx that is no HeaderKeeper", "headers/a store keeps", "its Tx is not", func(a *adapter) {
			a.complete = func(c ctx, b driver.Bid, r driver.Route, w work) (bool, error) {
				return a.db.Complete(c, b, r, func(tx driver.Tx) error { return w(struct{ driver.Tx }{tx}) })
			}
		}},
	},
	"A store that is a [HeaderKeeper] must call it before it accepts a send in a transaction.": {
		{"does not check SendIn", "headers/a store refuses", "SendIn accepted", editRoute(trustBroker)},
		{"does not check a Tx", "headers/a store refuses", "Tx.Send accepted", editTxRoute(trustBroker)},
		{"does not check SendAllIn", "headers/a store refuses", "transaction accepted", editAllRoute(trustBroker)},
		{"does not check order keys", "headers/a store refuses", "because of order_by",
			editSentAll(func(m *driver.Outgoing) { m.OrderKey = "" })},
		{"refuses a trace", "headers/a store refuses", "does not keep headers",
			editSentIn(func(m *driver.Outgoing) { m.NeedsHeader = len(m.Header) > 0 })},
	},
}

func trustBroker(r *driver.Route) { r.DropsHeaders = false }

func dropHeaderAtRetry(m *driver.Message) {
	if m.Attempt > 1 {
		m.Header = nil
	}
}

// editSentHeader changes a copy of each header that the broker is sent.
func editSentHeader(edit func(body []byte, header map[string]string)) func(*adapter) {
	return func(a *adapter) {
		a.send = func(c ctx, q driver.Queue, b batch) error {
			return a.db.Send(c, q, edited(b, func(m *driver.Outgoing) {
				if m.Header != nil {
					m.Header = maps.Clone(m.Header)
					edit(m.Body, m.Header)
				}
			}))
		}
	}
}

package drivertest_test

import (
	"slices"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

var inboxFaults = contract{
	"it delivers only the first message of each order key.": {
		{"delivers all at once", "inbox/only the first", "unexpected message came",
			editAdmitted(func(m *driver.Message) { m.Header = map[string]string{driver.OrderHeader: "s 1 " + m.ID} })},
		{"ignores the case of a key", "inbox/only the first", "no message came",
			editSentAll(func(m *driver.Outgoing) { m.OrderKey = strings.ToLower(m.OrderKey) })},
	},
	"An [Ack] of that message makes the next one due, unless the message has been fetched again since.": {
		{"takes a stale ack", "inbox/only the first", `unexpected message came: "a2"`,
			afterSettling(driver.Ack, "DELETE FROM qgen_messages WHERE id = ?")},
		{"makes nothing due after an ack", "inbox/messages come", "no message came",
			breakInbox(func(a *adapter, in *brokenInbox) {
				in.settle = func(_ ctx, all []driver.Settlement) error {
					_, err := a.exec("DELETE FROM qgen_messages WHERE id = ?", all[0].Message.ID)
					return err
				}
			})},
	},
	"After a [Retry] or a [HandBack] it stays first.": {
		{"lets the next pass a retry", "inbox/only the first", `unexpected message came: "A2"`,
			afterSettling(driver.Retry, forgetFirst)},
		{"lets the next pass a hand-back", "inbox/only the first", `unexpected message came: "a2"`,
			afterSettling(driver.HandBack, forgetFirst)},
	},
	"Arrivals returns the subscription whose messages the runtime must pass to Admit": {
		{"has no arrivals", "inbox/a key goes on", "whether Arrivals returns nil",
			breakInbox(func(_ *adapter, in *brokenInbox) { in.arrivals = func() driver.Subscription { return nil } })},
	},
	"Admit stores messages, each in its place and with its id, header and attempts.": {
		{"ignores the numbers", "inbox/an early", `unexpected message came: "a4"`,
			editAdmitted(func(m *driver.Message) { m.Header = nil })},
		{"replaces the id", "inbox/a message is admitted", "the id:",
			editAdmitted(func(m *driver.Message) { m.ID = "" })},
		{"forgets the attempts", "inbox/a message is admitted", "the attempt:",
			editAdmitted(func(m *driver.Message) { m.Attempt = 1 })},
		{"drops the user's headers", "inbox/a message is admitted", "the admitted message lacks",
			editAdmitted(func(m *driver.Message) {
				m.Header = map[string]string{driver.OrderHeader: m.Header[driver.OrderHeader]}
			})},
	},
	"It must keep a message that it has seen before": {
		{"drops a second copy", "inbox/a message is admitted", "no message came",
			breakInbox(func(_ *adapter, in *brokenInbox) {
				var seen set
				isCopy := func(m *driver.Message) bool { return seen.repeats(m.ID) }
				in.admit = func(c ctx, msgs messages) error {
					return in.Inbox.Admit(c, slices.DeleteFunc(slices.Clone(msgs), isCopy))
				}
			})},
	},
	"KeyOf returns the order key of a body that came without one": {
		{"does not ask for a key", "inbox/a message is admitted", `unexpected message came: "b2"`,
			editOrder(func(o *driver.Order) { o.KeyOf = func([]byte) string { return "" } })},
		{"orders the messages without a key", "inbox/a message is admitted", "no message came",
			editOrder(func(o *driver.Order) { o.KeyOf = func(body []byte) string { return string(body[:1]) } })},
	},
	"it must remove the message, and either block its order key or make the next message due.": {
		{"never blocks", "inbox/a dead letter", `unexpected message came: "a2"`,
			editOrder(func(o *driver.Order) { o.ContinueAfterDeadLetter = true })},
		{"always blocks", "inbox/a dead letter", "no message came",
			editOrder(func(o *driver.Order) { o.ContinueAfterDeadLetter = false })},
	},
	"If the message has been fetched again since, it must do nothing and return false.": {
		{"stores the letter of a stale delivery", "inbox/a dead letter", "the dead letters after that Bury",
			breakInbox(func(a *adapter, in *brokenInbox) {
				in.bury = func(c ctx, m *driver.Message, d driver.DeadLetter, from driver.Origin) (bool, error) {
					if err := a.db.Bury(c, d, from); err != nil {
						return false, err
					}
					return in.Inbox.Bury(c, m, d, from)
				}
			})},
	},
	"Repair makes the next message due for order keys that nothing holds back any more": {
		{"repairs nothing", "inbox/a key goes on", "until Repair has",
			breakInbox(func(_ *adapter, in *brokenInbox) {
				in.repair = func(ctx) error { return nil }
			})},
		{"unblocks a key", "inbox/a dead letter", `unexpected message came: "a2"`,
			withTrigger("AFTER UPDATE OF letter ON qgen_order_keys BEGIN UPDATE qgen_order_keys SET letter = ''; END")},
	},
	"NewGaps returns some of the gaps that have lasted longer than age.": {
		{"returns a young gap", "inbox/an early", "lasted an hour", gapAge(-time.Second)},
		{"returns no gap", "inbox/an early", "until NewGaps returns", gapAge(time.Hour)},
	},
	"It must return each gap only once, among all processes.": {
		{"returns a gap again", "inbox/an early", "returned again",
			withTrigger(`AFTER UPDATE OF gap_reported ON qgen_order_cursors
				BEGIN UPDATE qgen_order_cursors SET gap_reported = 0; END`)},
	},
}

// forgetFirst makes an order key forget that a message is its first.
const forgetFirst = "UPDATE qgen_order_keys SET first_seq = 0 WHERE first_seq IN " +
	"(SELECT seq FROM qgen_messages WHERE id = ?)"

// afterSettling runs a statement with the id of each message that an inbox has settled with an action.
func afterSettling(action driver.Action, statement string) func(*adapter) {
	return breakInbox(func(a *adapter, in *brokenInbox) {
		in.settle = func(c ctx, all []driver.Settlement) error {
			err := in.Inbox.Settle(c, all)
			if err == nil && all[0].Action == action {
				_, err = a.exec(statement, all[0].Message.ID)
			}
			return err
		}
	})
}

// editAdmitted changes a copy of each message that is admitted.
func editAdmitted(edit func(*driver.Message)) func(*adapter) {
	return breakInbox(func(_ *adapter, in *brokenInbox) {
		in.admit = func(c ctx, msgs messages) error {
			return in.Inbox.Admit(c, edited(msgs, func(m **driver.Message) {
				changed := **m
				edit(&changed)
				*m = &changed
			}))
		}
	})
}

func editOrder(edit func(*driver.Order)) func(*adapter) {
	return func(a *adapter) {
		a.inbox = func(c ctx, r driver.Route, consumer driver.Consumer, o driver.Order) (driver.Inbox, error) {
			edit(&o)
			return a.db.Inbox(c, r, consumer, o)
		}
	}
}

func gapAge(age time.Duration) func(*adapter) {
	return breakInbox(func(_ *adapter, in *brokenInbox) {
		in.newGaps = func(c ctx, _ time.Duration) ([]driver.Gap, error) { return in.Inbox.NewGaps(c, age) }
	})
}

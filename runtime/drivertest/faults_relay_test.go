package drivertest_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

var relayFaults = contract{
	"The id must be the same in every process that reaches the same queues": {
		{"makes a new id each time", "relay/a broker's id", "the id after", func(a *adapter) {
			var calls atomic.Int32
			a.brokerID = func() string { return fmt.Sprint(calls.Add(1)) }
		}},
	},
	"Check must return an error that is marked [ErrRejected] if Send would return one.": {
		{"accepts what Send refuses", "relay/a check", "disagree about 2097152 bytes",
			checkWith(func(batch) error { return nil })},
		{"refuses what Send accepts", "relay/a check", "disagree about 127000 bytes",
			checkWith(func(b batch) error { return refuseLarger(100_000, b) })},
		{"does not mark its error", "relay/a check", "is not marked", checkWith(func(b batch) error {
			if refuseLarger(maxBody, b) != nil {
				return errBroken
			}
			return nil
		})},
		{"checks only the first message", "relay/a check", "as the second of a batch", func(a *adapter) {
			a.send = func(_ ctx, _ driver.Queue, b batch) error { return refuseLarger(100_000, b) }
			checkWith(func(b batch) error { return refuseLarger(100_000, b[:1]) })(a)
		}},
	},
	"It must ignore the delay of a message": {
		{"refuses a delay", "relay/a check", "for its delay", checkWith(func(b batch) error {
			if b[0].Delay > 0 {
				return driver.Mark(errBroken, driver.ErrRejected)
			}
			return refuseLarger(maxBody, b)
		})},
	},
	"delivers only the messages that were sent for r.Broker or without a broker's id": {
		{"relays the messages of any broker", "relay/a shared outbox gives", `unexpected message came: "theirs"`,
			func(a *adapter) {
				a.outboxFor = func(c ctx, r driver.Route, lease time.Duration) (driver.Subscription, error) {
					return a.db.Outbox(c, r.Scope, lease)
				}
			}},
		{"leaves a message that names no broker", "relay/a shared outbox gives", "no message came", func(a *adapter) {
			a.outboxFor = func(c ctx, r driver.Route, lease time.Duration) (driver.Subscription, error) {
				_, _ = a.exec("UPDATE qgen_messages SET due_at = 2 * due_at WHERE header IS NULL")
				return a.db.OutboxFor(c, r, lease)
			}
		}},
	},
	"Broker is the id of the [Identified] broker to which the messages are relayed.": {
		{"ignores the case of a broker's id", "relay/a shared outbox gives", "the stranded messages: got 1",
			editRoute(func(r *driver.Route) { r.Broker = strings.ToLower(r.Broker) })},
		{"forgets the broker in a handler's transaction", "relay/a shared outbox gives", "the stranded messages: got 2",
			editTxRoute(func(r *driver.Route) { r.Broker = "" })},
	},
	"those in r.Scope that are for a broker other than r.Broker": {
		{"counts the broker's own messages", "relay/a shared outbox gives", "the stranded messages: got 5",
			editStranded(func(r *driver.Route, _ *time.Duration) { r.Broker = "nobody" })},
		{"counts in another scope", "relay/a shared outbox gives", "the stranded messages: got 1",
			editStranded(func(r *driver.Route, _ *time.Duration) { r.Scope = "other" })},
	},
	"and have been due for longer than age": {
		{"counts new messages", "relay/a shared outbox gives", "stranded for an hour",
			editStranded(func(_ *driver.Route, age *time.Duration) { *age = -time.Second })},
	},
	"QueuesToAlert returns the queues that have a dead letter with the given reason whose alert is due.": {
		{"ignores the scope", "relay/a shared outbox names", "[another scope due",
			alsoToAlert("other", "undeliverable")},
		{"ignores the reason", "relay/a shared outbox names", "[another reason due", alsoToAlert("", "invalid")},
		{"ignores when an alert is due", "relay/a shared outbox names", "postponed]", func(a *adapter) {
			a.queuesToAlert = func(c ctx, scope string, reason driver.Reason) ([]string, error) {
				_, _ = a.exec("UPDATE qgen_dead_letters SET alert_at = 0")
				return a.db.QueuesToAlert(c, scope, reason)
			}
		}},
	},
}

func checkWith(check func(batch) error) func(*adapter) {
	return func(a *adapter) { a.check = check }
}

func editStranded(edit func(r *driver.Route, age *time.Duration)) func(*adapter) {
	return func(a *adapter) {
		a.stranded = func(c ctx, r driver.Route, age time.Duration) (int, error) {
			edit(&r, &age)
			return a.db.Stranded(c, r, age)
		}
	}
}

func alsoToAlert(otherScope string, otherReason driver.Reason) func(*adapter) {
	return func(a *adapter) {
		a.queuesToAlert = func(c ctx, scope string, reason driver.Reason) ([]string, error) {
			queues, err := a.db.QueuesToAlert(c, scope, reason)
			others, _ := a.db.QueuesToAlert(c, otherScope, otherReason)
			return slices.Concat(queues, others), err
		}
	}
}

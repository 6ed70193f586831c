package drivertest_test

import (
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// snoozeMethods are the fields of an adapter for [driver.SnoozeKeeper]. Each is nil unless a fault sets it.
type snoozeMethods struct {
	keepSnoozed func(_ ctx, scope string, _ driver.Queue, _ []driver.Snoozed) error
}

func (a *adapter) KeepSnoozed(c ctx, scope string, q driver.Queue, b []driver.Snoozed) error {
	if a.keepSnoozed != nil {
		return a.keepSnoozed(c, scope, q, b)
	}
	return a.db.KeepSnoozed(c, scope, q, b)
}

func (a *adapter) SubscribeToSnoozed(scope string, c driver.Consumer) driver.PollSubscription {
	return a.db.SubscribeToSnoozed(scope, c)
}

var snoozeFaults = contract{
	"each with its ID, Body, Header, Timestamp and LastError": {
		{"makes a new id", "snooze_keeper/a message", "the id of",
			editSnoozed(func(s *driver.Snoozed) { s.Message.ID = "" })},
		{"drops the header", "snooze_keeper/a message", "the header",
			editSnoozed(func(s *driver.Snoozed) { s.Message.Header = nil })},
		{"starts the timestamp again", "snooze_keeper/a message", "the timestamp of",
			editSnoozed(func(s *driver.Snoozed) { s.Message.Timestamp = time.Time{} })},
		{"drops the last error", "snooze_keeper/a message", "the last error",
			editSnoozed(func(s *driver.Snoozed) { s.Message.LastError = "" })},
	},
	"The first delivery of each must come after its delay, and must have its Attempt.": {
		{"ignores the delay", "snooze_keeper/each", "the due messages",
			editSnoozed(func(s *driver.Snoozed) { s.Delay = 0 })},
		{"counts the attempts from 1", "snooze_keeper/a message", "the Attempt",
			editSnoozed(func(s *driver.Snoozed) { s.Message.Attempt = 1 })},
	},
	"KeepSnoozed stores messages in the inbox of a queue": {
		{"ignores the case of a scope", "snooze_keeper/each", "the due messages", func(a *adapter) {
			a.keepSnoozed = func(c ctx, scope string, q driver.Queue, b []driver.Snoozed) error {
				return a.db.KeepSnoozed(c, strings.ToLower(scope), q, b)
			}
		}},
	},
	"It must keep a message that it has seen before": {
		{"drops a second copy", "snooze_keeper/a message", "the number of copies", withTrigger(`BEFORE INSERT ON
			qgen_messages WHEN NEW.id IN (SELECT id FROM qgen_messages) BEGIN SELECT RAISE(IGNORE); END`)},
	},
	"the store must set [Pauses.InboxDue]": {
		{"never says that an inbox is due", "snooze_keeper/the look", "when each inbox is due",
			editPauses(func(all *driver.Pauses) { all.InboxDue = nil })},
	},
}

// editSnoozed returns a fault that changes each message before it is stored.
func editSnoozed(edit func(*driver.Snoozed)) func(*adapter) {
	return func(a *adapter) {
		a.keepSnoozed = func(c ctx, scope string, q driver.Queue, b []driver.Snoozed) error {
			for i := range b {
				edit(&b[i])
			}
			return a.db.KeepSnoozed(c, scope, q, b)
		}
	}
}

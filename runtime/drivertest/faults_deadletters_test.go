package drivertest_test

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

var deadLetterFaults = contract{
	"Bury stores d as an open dead letter whose alert is due.": {
		{"stores a dead letter without an alert", "dead_letters/an alert has", "is not due",
			withTrigger("AFTER INSERT ON qgen_dead_letters BEGIN UPDATE qgen_dead_letters SET alert_at = NULL; END")},
	},
	"A DeadLetter is a message that the runtime gave up on.": {
		{"trims the body", "dead_letters/an alert has", "the dead letter:",
			editStoredLetter(func(d *driver.DeadLetter) { d.Body = bytes.TrimSpace(d.Body) })},
		{"loses the time of the send", "dead_letters/an alert has", "the dead letter:",
			editStoredLetter(func(d *driver.DeadLetter) { d.SentAt = time.Now() })},
		{"loses the key", "dead_letters/an alert has", "the dead letter:",
			editStoredLetter(func(d *driver.DeadLetter) { d.Key = "" })},
	},
	"It must do nothing if an open dead letter has the same scope, queue, message id and body.": {
		{"stores each copy", "dead_letters/of several racers", "that got an alert",
			withTrigger("AFTER INSERT ON qgen_dead_letters BEGIN UPDATE qgen_dead_letters SET open_as = id; END")},
		{"stores a copy with another reason", "dead_letters/one open", "the alerts: got 4",
			editStoredLetter(func(d *driver.DeadLetter) { d.MessageID += fmt.Sprint(d.Reason) })},
		{"does not compare the id", "dead_letters/one open", "the alerts: got 2", sameLetter("scope, queue, body")},
		{"does not compare the body", "dead_letters/one open", "the alerts: got 2",
			sameLetter("scope, queue, message_id")},
		{"does not compare the scope", "dead_letters/one open", "of another scope",
			sameLetter("queue, message_id, body")},
		{"does not compare the queue", "dead_letters/one open", "of another queue",
			sameLetter("scope, message_id, body")},
	},
	"It must set the ID and FailedAt itself": {
		{"sets no ID", "dead_letters/an alert has", "did not set the ID",
			editAlert(func(d *driver.DeadLetter) { d.ID = "" })},
		{"sets no FailedAt", "dead_letters/an alert has", "did not set FailedAt",
			editAlert(func(d *driver.DeadLetter) { d.FailedAt = d.SentAt })},
	},
	"NextAlert returns a dead letter whose alert is due, or nil": {
		{"ignores the case of a scope", "dead_letters/one open", "of another scope", func(a *adapter) {
			a.nextAlert = func(c ctx, scope, queue string, lease time.Duration) (*driver.DeadLetter, error) {
				return a.db.NextAlert(c, strings.ToLower(scope), queue, lease)
			}
		}},
	},
	"It must postpone that alert by lease": {
		{"does not postpone an alert", "dead_letters/one open", "twice within its lease", alertLease(0)},
		{"postpones an alert for ever", "dead_letters/an alert has", "did not come again", alertLease(driver.MaxDelay)},
	},
	"Alerted records that a dead letter needs no further alert.": {
		{"does not record an alert", "dead_letters/an alert has", "is recorded: got 2", func(a *adapter) {
			a.alerted = func(ctx, string) error { return nil }
		}},
		{"records every alert", "dead_letters/an alert has", "is recorded: got 0",
			onAlerted("UPDATE qgen_dead_letters SET alert_at = NULL WHERE ? <> ''")},
		{"deletes a dead letter with its alert", "dead_letters/an alert has", "is recorded: got 2",
			onAlerted("DELETE FROM qgen_dead_letters WHERE id = ?")},
	},
}

func editStoredLetter(edit func(*driver.DeadLetter)) func(*adapter) {
	return func(a *adapter) {
		a.bury = func(c ctx, d driver.DeadLetter, from driver.Origin) error {
			edit(&d)
			return a.db.Bury(c, d, from)
		}
	}
}

// sameLetter makes the store treat two dead letters as the same if they agree in the given columns.
func sameLetter(columns string) func(*adapter) {
	return withTrigger(fmt.Sprintf(`BEFORE INSERT ON qgen_dead_letters
		WHEN (NEW.%s) IN (SELECT %s FROM qgen_dead_letters) BEGIN SELECT RAISE(IGNORE); END`,
		strings.ReplaceAll(columns, ", ", ", NEW."), columns))
}

func editAlert(edit func(*driver.DeadLetter)) func(*adapter) {
	return func(a *adapter) {
		a.nextAlert = func(c ctx, scope, queue string, lease time.Duration) (*driver.DeadLetter, error) {
			d, err := a.db.NextAlert(c, scope, queue, lease)
			if d != nil {
				edit(d)
			}
			return d, err
		}
	}
}

func alertLease(lease time.Duration) func(*adapter) {
	return func(a *adapter) {
		a.nextAlert = func(c ctx, scope, queue string, _ time.Duration) (*driver.DeadLetter, error) {
			return a.db.NextAlert(c, scope, queue, lease)
		}
	}
}

func onAlerted(statement string) func(*adapter) {
	return func(a *adapter) {
		a.alerted = func(_ ctx, id string) error {
			_, err := a.exec(statement, id)
			return err
		}
	}
}

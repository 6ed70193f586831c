package drivertest_test

import (
	"database/sql"
	"errors"
	"strings"

	"github.com/qgen-go/qgen/runtime/driver"
)

var attemptLogFaults = contract{
	"Attempts returns the last record of a message, or the zero value if there is none.": {
		{"fails for a message without a record", "attempt_log/", sql.ErrNoRows.Error(), func(a *adapter) {
			a.attempts = func(ctx, string, string, string) (driver.Attempts, error) {
				return driver.Attempts{}, sql.ErrNoRows
			}
		}},
		{"ignores the case of an id", "attempt_log/", "of a similar message",
			editLookedUp(func(scope, queue, id string) (string, string, string) {
				return scope, queue, strings.ToLower(id)
			})},
		{"shares records between queues", "attempt_log/", "of a similar message",
			editLookedUp(func(scope, _, id string) (string, string, string) { return scope, "q", id })},
		{"shares records between scopes", "attempt_log/", "of a similar message",
			editLookedUp(func(_, queue, id string) (string, string, string) { return "s", queue, id })},
	},
	"RecordAttempts stores the record of a message, and replaces any earlier record.": {
		{"keeps the first record", "attempt_log/", "the last record",
			withTrigger("BEFORE UPDATE ON qgen_attempts BEGIN SELECT RAISE(IGNORE); END")},
		{"loses a field", "attempt_log/", "the last record", func(a *adapter) {
			a.recordAttempts = func(c ctx, scope, queue, id string, record driver.Attempts) error {
				record.Alone = false
				return a.db.RecordAttempts(c, scope, queue, id, record)
			}
		}},
	},
	"ForgetAttempts deletes the records of the given messages.": {
		{"forgets the start of a list", "attempt_log/", "of a forgotten message", func(a *adapter) {
			a.forgetAttempts = func(c ctx, scope, queue string, ids []string) error {
				return a.db.ForgetAttempts(c, scope, queue, ids[:len(ids)-1])
			}
		}},
		{"forgets every message", "attempt_log/", "that was not forgotten",
			withTrigger("AFTER DELETE ON qgen_attempts BEGIN DELETE FROM qgen_attempts; END")},
	},
	"An id without a record is not an error.": {
		{"fails to forget a message without a record", "attempt_log/", errBroken.Error(), func(a *adapter) {
			a.forgetAttempts = func(c ctx, scope, queue string, ids []string) error {
				if record, _ := a.db.Attempts(c, scope, queue, ids[0]); record == (driver.Attempts{}) {
					return errBroken
				}
				return a.db.ForgetAttempts(c, scope, queue, ids)
			}
		}},
	},
	"every method must return [errors.ErrUnsupported]": {
		{"supports only some methods", "attempt_log/", "Attempts is unsupported, and", func(a *adapter) {
			a.attempts = func(ctx, string, string, string) (driver.Attempts, error) {
				return driver.Attempts{}, errors.ErrUnsupported
			}
		}},
	},
}

func editLookedUp(edit func(scope, queue, id string) (string, string, string)) func(*adapter) {
	return func(a *adapter) {
		a.attempts = func(c ctx, scope, queue, id string) (driver.Attempts, error) {
			scope, queue, id = edit(scope, queue, id)
			return a.db.Attempts(c, scope, queue, id)
		}
	}
}

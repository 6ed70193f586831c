package drivertest_test

import (
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// delayMethods is the part of an [adapter] for long delays and for cancelling. A fault replaces some of its fields.
type delayMethods struct {
	cancelIn   func(_ ctx, tx any, _ driver.Route, _ driver.Queue, key string) (bool, error) // nil if it is correct
	delayLimit time.Duration
}

func (a *adapter) KeepsLongDelays()                           {}
func (a *adapter) DelayLimit(ctx, driver.Queue) time.Duration { return a.delayLimit }

func (a *adapter) Cancel(c ctx, q driver.Queue, key string) (bool, error) {
	return a.CancelIn(c, nil, driver.Route{}, q, key)
}

func (a *adapter) CancelIn(c ctx, tx any, r driver.Route, q driver.Queue, key string) (bool, error) {
	if a.cancelIn == nil {
		return a.db.CancelIn(c, tx, r, q, key)
	}
	return a.cancelIn(c, tx, r, q, key)
}

var delayFaults = contract{
	"At is the time before which the message must not be delivered.": {
		{"ignores a time", "delays/a message waits", `unexpected message came: "next year"`,
			editSentIn(func(m *driver.Outgoing) { m.At = time.Time{} })},
	},
	"takes delays of up to [MaxLongDelay]": {
		{"counts a delay in 32 bits", "delays/a message waits", `unexpected message came: "for a year"`,
			editSentIn(func(m *driver.Outgoing) {
				if m.Delay.Milliseconds() > 1<<31 {
					m.Delay = 0
				}
			})},
	},
	"DelayLimit returns the longest delay that is safe for a message to q.": {
		{"refuses the delay that it allows", "delays/a broker takes", "Send refused", func(a *adapter) {
			a.delayLimit = time.Hour
			a.send = func(ctx, driver.Queue, batch) error { return errBroken }
		}},
	},
	"Cancel removes each message of q that was sent with this [Outgoing.CancelKey] and with a delay, and has never": {
		{"cancels what was handed back", "delays/a cancel removes", "that was handed back",
			cancelBy(`DELETE FROM qgen_messages WHERE CAST(body AS TEXT) = ? AND attempts = 0 AND due_at > sent_at`)},
		{"cancels what has no delay", "delays/a cancel removes", "whose time had passed",
			cancelBy(`DELETE FROM qgen_messages WHERE CAST(body AS TEXT) = ? AND attempts = 0`)},
		{"cancels one copy", "delays/a cancel removes", "a second cancel",
			cancelBy(`DELETE FROM qgen_messages WHERE seq = (SELECT MIN(seq) FROM qgen_messages
				WHERE CAST(body AS TEXT) = ? AND receipt LIKE 'cancel:%')`)},
		{"cancels in any scope", "delays/a cancel leaves", "of another scope",
			cancelBy(`DELETE FROM qgen_messages WHERE CAST(body AS TEXT) = ?`)},
	},
	"No fetch may return such a message afterwards": {
		{"only reports a message", "delays/a message is either", "fetched or removed", func(a *adapter) {
			a.cancelIn = func(ctx, any, driver.Route, driver.Queue, string) (bool, error) { return true, nil }
		}},
	},
	"and works inside tx, as [Outbox.SendIn] does.": {
		{"cancels outside the transaction", "delays/a cancel is part", `the message "own"`, func(a *adapter) {
			other := openDB(a.t) // a second transaction on the same database would wait for the first
			a.cancelIn = func(c ctx, _ any, r driver.Route, q driver.Queue, key string) (bool, error) {
				return other.CancelIn(c, nil, r, q, key)
			}
		}},
	},
	"must count keep back from the send of the oldest message of the queue that it holds": {
		{"sweeps behind a delay", "delays/a sweep keeps", "waiting behind a delay", sweepAll},
		{"sweeps behind a blocked key", "inbox/only the first", "waiting in an inbox", sweepAll},
	},
}

// cancelBy replaces a cancel with a statement, whose argument is the key.
func cancelBy(statement string) func(*adapter) {
	return func(a *adapter) {
		a.cancelIn = func(c ctx, _ any, _ driver.Route, _ driver.Queue, key string) (bool, error) {
			result, err := a.db.Pool().ExecContext(c, statement, key)
			if err != nil {
				return false, err
			}
			n, err := result.RowsAffected()
			return n > 0, err
		}
	}
}

func sweepAll(a *adapter) {
	a.sweep = func(c ctx, _, _ string, _ time.Duration) (int, error) {
		_, err := a.db.Pool().ExecContext(c, "DELETE FROM qgen_processed_messages")
		return 1, err
	}
}

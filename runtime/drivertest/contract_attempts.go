package drivertest

import (
	"errors"

	"github.com/qgen-go/qgen/runtime/driver"
)

// attemptLogTests check the contract of [driver.AttemptLog].
var attemptLogTests = testGroup{
	"each message has its last record, until it is forgotten": func(f *fixture) {
		log := f.attemptLog()
		type message struct{ scope, queue, id string }
		write := func(m message, a driver.Attempts) { f.noError(log.RecordAttempts(f.ctx, m.scope, m.queue, m.id, a)) }
		read := func(m message) driver.Attempts { return must(log.Attempts(f.ctx, m.scope, m.queue, m.id))(f) }

		m := message{"s", "q", "id"}
		f.equal("the record of a new message", read(m), driver.Attempts{})
		for _, a := range []driver.Attempts{
			{Delivery: 5, Failures: 3, Interruptions: 2, Running: true},
			{Delivery: 4, Failures: 1, Alone: true},
			{Delivery: 4, Failures: 1, Alone: true}, // a write that changes nothing must succeed too
		} {
			write(m, a)
			f.equal("the last record", read(m), a)
		}

		last := message{"s", "q", "last"}
		kept := []message{{"S", "q", "id"}, {"s", "other", "id"}, {"s", "q", "ID"}, {"", "sq", "id"}}
		for i, other := range append(kept, last) {
			f.equal("the record of a similar message", read(other), driver.Attempts{})
			write(other, driver.Attempts{Delivery: i + 1})
		}

		// Forget two messages, in a list of the largest size whose other ids have no record.
		ids := numbered(driver.MaxBatchCount)
		ids[1] = m.id
		ids[len(ids)-1] = last.id
		f.noError(log.ForgetAttempts(f.ctx, "s", "q", ids))
		for _, forgotten := range []message{m, last} {
			f.equal("the record of a forgotten message", read(forgotten), driver.Attempts{})
		}
		for i, other := range kept {
			f.equal("the record of a message that was not forgotten", read(other), driver.Attempts{Delivery: i + 1})
		}
	},
}

// attemptLog returns the store's log. If the store keeps none, it checks that every method says so, and skips the
// test.
func (f *fixture) attemptLog() driver.AttemptLog {
	f.t.Helper()
	log := optional[driver.AttemptLog](f, "the store", f.store)
	if _, err := log.Attempts(f.ctx, "", "q", "id"); errors.Is(err, errors.ErrUnsupported) {
		for method, err := range map[string]error{
			"RecordAttempts": log.RecordAttempts(f.ctx, "", "q", "id", driver.Attempts{Delivery: 1}),
			"ForgetAttempts": log.ForgetAttempts(f.ctx, "", "q", []string{"id"}),
		} {
			f.assert(errors.Is(err, errors.ErrUnsupported),
				"Attempts is unsupported, and so %s must be too, but it returned %v", method, err)
		}
		f.notApplicable("the store cannot keep its driver.AttemptLog")
	}
	return log
}

package drivertest

import (
	"errors"

	"github.com/qgen-go/qgen/runtime/driver"
)

// attemptLogTests hold a [driver.AttemptLog] to its contract.
var attemptLogTests = map[string]func(*rig){
	"each message has its last record, until it is forgotten": func(r *rig) {
		log := r.attemptLog()
		type message struct{ scope, queue, id string }
		record := func(m message, a driver.Attempts) { r.ok(log.RecordAttempts(r.ctx, m.scope, m.queue, m.id, a)) }
		read := func(m message) driver.Attempts { return must(log.Attempts(r.ctx, m.scope, m.queue, m.id))(r) }

		m := message{"s", "q", "id"}
		r.equal("the record of a new message", read(m), driver.Attempts{})
		for _, a := range []driver.Attempts{
			{Delivery: 5, Failures: 3, Interruptions: 2, Running: true},
			{Delivery: 4, Failures: 1, Alone: true},
			{Delivery: 4, Failures: 1, Alone: true},
		} {
			record(m, a)
			r.equal("the last record", read(m), a)
		}

		others := []message{{"S", "q", "id"}, {"s", "other", "id"}, {"s", "q", "ID"}, {"", "sq", "id"}, {"s", "q", "last"}}
		for i, other := range others {
			r.equal("the record of a similar message", read(other), driver.Attempts{})
			record(other, driver.Attempts{Delivery: i + 1})
		}
		ids := numbered(driver.MaxBatchCount) // most of which have no record
		ids[1], ids[len(ids)-1] = "id", "last"
		r.ok(log.ForgetAttempts(r.ctx, "s", "q", ids))
		for _, forgotten := range []message{m, others[4]} {
			r.equal("the record of a forgotten message", read(forgotten), driver.Attempts{})
		}
		for i, other := range others[:4] {
			r.equal("the record of a message that was not forgotten", read(other), driver.Attempts{Delivery: i + 1})
		}
	},
}

// attemptLog returns the store's log, or skips the test if it keeps none.
func (r *rig) attemptLog() driver.AttemptLog {
	r.Helper()
	log := optional[driver.AttemptLog](r, "the store", r.Store)
	if _, err := log.Attempts(r.ctx, "", "q", "id"); errors.Is(err, errors.ErrUnsupported) {
		for method, err := range map[string]error{
			"RecordAttempts": log.RecordAttempts(r.ctx, "", "q", "id", driver.Attempts{Delivery: 1}),
			"ForgetAttempts": log.ForgetAttempts(r.ctx, "", "q", []string{"id"}),
		} {
			r.assert(errors.Is(err, errors.ErrUnsupported), "Attempts is unsupported, and %s returned %v", method, err)
		}
		r.notApplicable("the store cannot keep its driver.AttemptLog")
	}
	return log
}

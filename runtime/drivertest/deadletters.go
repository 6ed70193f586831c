package drivertest

import (
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// deadLetterTests hold a store to [driver.DeadLetters].
var deadLetterTests = map[string]func(*rig){
	"one open dead letter for each queue, id and body": func(r *rig) {
		letter := driver.DeadLetter{Scope: "s", Queue: "q", MessageID: "1", Body: []byte("a"), Reason: "invalid"}
		otherID, otherBody, otherScope, otherQueue, otherReason := letter, letter, letter, letter, letter
		otherID.MessageID, otherBody.Body, otherScope.Scope, otherQueue.Queue = "2", []byte("A"), "S", "other"
		otherReason.Reason, otherReason.Attempts = "exhausted", 3
		for _, d := range []driver.DeadLetter{letter, letter, otherReason, otherID, otherBody, otherScope, otherQueue} {
			r.ok(r.Store.Bury(r.ctx, d, driver.Origin{}))
		}
		r.equal("the alerts", r.countAlerts("s", "q"), 3)
		r.equal("the alerts of another scope", r.countAlerts("S", "q"), 1)
		r.equal("the alerts of another queue", r.countAlerts("s", "other"), 1)
	},

	"an alert has the whole dead letter, and is due again until it is recorded": func(r *rig) {
		want := driver.DeadLetter{
			ID: "ignored", Scope: "s", Queue: "q", MessageID: "1", Key: "q:é", Body: []byte(" \x00\xff\n"),
			Attempts: 3, Reason: "exhausted", LastError: `it's "5 €" \ 💥`,
			SentAt: time.Unix(1_700_000_000, 0).UTC(), FailedAt: time.Unix(1_700_000_001, 0).UTC(),
		}
		r.ok(r.Store.Bury(r.ctx, want, driver.Origin{}))
		next := func() *driver.DeadLetter { return must(r.Store.NextAlert(r.ctx, "s", "q", 0))(r) }
		first := next()
		r.assert(first != nil, "the alert of a new dead letter is not due")
		r.assert(first.ID != "" && first.ID != want.ID, "the store did not set the ID: %q", first.ID)
		r.assert(isRecent(first.FailedAt), "the store did not set FailedAt: %v", first.FailedAt)
		got := *first
		got.ID, got.FailedAt, got.SentAt = want.ID, want.FailedAt, got.SentAt.UTC()
		r.equal("the dead letter", got, want)

		again := next()
		r.assert(again != nil && again.ID == first.ID, "the alert did not come again after its lease")
		other := want
		other.MessageID = "2"
		r.ok(r.Store.Bury(r.ctx, other, driver.Origin{}))
		r.ok(r.Store.Alerted(r.ctx, first.ID))
		r.ok(r.Store.Bury(r.ctx, want, driver.Origin{})) // the first is still open
		r.equal("the alerts that are left when one of two is recorded", r.countAlerts("s", "q"), 1)
	},

	"of several racers, one stores a dead letter and one gets its alert": func(r *rig) {
		letter := driver.DeadLetter{Queue: "q", MessageID: "1", Body: []byte("a"), Reason: "invalid"}
		r.winners(8, func(int) (bool, error) { return true, r.Store.Bury(r.ctx, letter, driver.Origin{}) })
		r.equal("the racers that got an alert", r.winners(8, func(int) (bool, error) {
			d, err := r.Store.NextAlert(r.ctx, "", "q", time.Hour)
			return d != nil, err
		}), 1)
	},
}

// countAlerts takes each alert that is due.
func (r *rig) countAlerts(scope, queue string) int {
	r.Helper()
	seen := map[string]bool{}
	for {
		d := must(r.Store.NextAlert(r.ctx, scope, queue, time.Hour))(r)
		if d == nil {
			return len(seen)
		}
		r.assert(!seen[d.ID], "the alert for %q came twice within its lease", d.ID)
		seen[d.ID] = true
	}
}

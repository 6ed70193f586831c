package drivertest

import (
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// deadLetterTests check the contract of [driver.DeadLetters].
var deadLetterTests = testGroup{
	"one open dead letter for each queue, id and body": func(f *fixture) {
		letter := driver.DeadLetter{Scope: "s", Queue: "q", MessageID: "1", Body: []byte("a"), Reason: "invalid"}
		otherID := letter
		otherID.MessageID = "2"
		otherBody := letter
		otherBody.Body = []byte("A")
		otherScope := letter
		otherScope.Scope = "S"
		otherQueue := letter
		otherQueue.Queue = "other"
		otherReason := letter // The reason and the attempts do not make it another dead letter.
		otherReason.Reason = "exhausted"
		otherReason.Attempts = 3

		for _, d := range []driver.DeadLetter{letter, letter, otherReason, otherID, otherBody, otherScope, otherQueue} {
			f.noError(f.store.Bury(f.ctx, d, driver.Origin{}))
		}
		f.equal("the alerts", f.countAlerts("s", "q"), 3)
		f.equal("the alerts of another scope", f.countAlerts("S", "q"), 1)
		f.equal("the alerts of another queue", f.countAlerts("s", "other"), 1)
	},

	"an alert has the whole dead letter, and is due again until it is recorded": func(f *fixture) {
		want := driver.DeadLetter{
			ID: "ignored", Scope: "s", Queue: "q", MessageID: "1", Key: "q:é", Body: []byte(" \x00\xff\n"),
			Attempts: 3, Reason: "exhausted", LastError: `it's "5 €" \ 💥`,
			SentAt: time.Unix(1_700_000_000, 0).UTC(), FailedAt: time.Unix(1_700_000_001, 0).UTC(),
		}
		f.noError(f.store.Bury(f.ctx, want, driver.Origin{}))

		next := func() *driver.DeadLetter { return must(f.store.NextAlert(f.ctx, "s", "q", 0))(f) }
		first := next()
		f.assert(first != nil, "the alert of a new dead letter is not due")
		f.assert(first.ID != "" && first.ID != want.ID, "the store did not set the ID: %q", first.ID)
		f.assert(isRecent(first.FailedAt), "the store did not set FailedAt: %v", first.FailedAt)

		// Compare every field but the two that the store sets.
		got := *first
		got.ID = want.ID
		got.FailedAt = want.FailedAt
		got.SentAt = got.SentAt.UTC()
		f.equal("the dead letter", got, want)

		again := next()
		f.assert(again != nil && again.ID == first.ID, "the alert did not come again after its lease")

		other := want
		other.MessageID = "2"
		f.noError(f.store.Bury(f.ctx, other, driver.Origin{}))
		f.noError(f.store.Alerted(f.ctx, first.ID))
		f.noError(f.store.Bury(f.ctx, want, driver.Origin{})) // the first is still open
		f.equal("the alerts that are left when one of two is recorded", f.countAlerts("s", "q"), 1)
	},

	"of several racers, one stores a dead letter and one gets its alert": func(f *fixture) {
		letter := driver.DeadLetter{Queue: "q", MessageID: "1", Body: []byte("a"), Reason: "invalid"}
		f.countWinners(8, func(int) (bool, error) { return true, f.store.Bury(f.ctx, letter, driver.Origin{}) })

		alerted := f.countWinners(8, func(int) (bool, error) {
			d, err := f.store.NextAlert(f.ctx, "", "q", time.Hour)
			return d != nil, err
		})
		f.equal("the number of callers that got an alert", alerted, 1)
	},
}

// countAlerts takes each alert that is due, and returns how many there were. It postpones them by an hour.
func (f *fixture) countAlerts(scope, queue string) int {
	f.t.Helper()
	seen := map[string]bool{}
	for {
		d := must(f.store.NextAlert(f.ctx, scope, queue, time.Hour))(f)
		if d == nil {
			return len(seen)
		}
		f.assert(!seen[d.ID], "the alert for %q came twice within its lease", d.ID)
		seen[d.ID] = true
	}
}

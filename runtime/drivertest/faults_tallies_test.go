package drivertest_test

import (
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// withTallier returns a fault that gives the adapter a [driver.Tallier] in which some methods are replaced.
func withTallier(replace func(driver.Tallier) driver.Tallier) func(*adapter) {
	return func(a *adapter) { a.Tallier = replace(a.db) }
}

// takesFreshTallies is a [driver.Tallier] that ignores what its caller has read.
type takesFreshTallies struct{ driver.Tallier }

func (s takesFreshTallies) TakeGroup(c ctx, t driver.Tally, lease time.Duration) (*driver.DeadLetterGroup, error) {
	tallies, err := s.Tallies(c, t.Scope)
	if err != nil {
		return nil, err
	}
	return s.Tallier.TakeGroup(c, tallies[0], lease)
}

// leasesNoGroup is a [driver.Tallier] whose groups are due again at once.
type leasesNoGroup struct{ driver.Tallier }

func (s leasesNoGroup) TakeGroup(c ctx, t driver.Tally, _ time.Duration) (*driver.DeadLetterGroup, error) {
	return s.Tallier.TakeGroup(c, t, 0)
}

var tallyFaults = contract{
	"If [Origin.Cause] is set, Bury must add the letter to its tally": {
		{"ignores the cause", "tallies/each stored", "the tallies", func(a *adapter) {
			a.bury = func(c ctx, d driver.DeadLetter, _ driver.Origin) error { return a.db.Bury(c, d, driver.Origin{}) }
		}},
	},
	"That also holds for [Inbox.Bury].": {
		{"ignores the cause in an inbox", "tallies/an inbox", "the number of tallies",
			breakInbox(func(_ *adapter, in *brokenInbox) {
				in.bury = func(c ctx, msg *driver.Message, d driver.DeadLetter, from driver.Origin) (bool, error) {
					from.Cause = ""
					return in.Inbox.Bury(c, msg, d, from)
				}
			})},
	},
	"A Bury that stores no letter, or has no cause, must count nothing.": {
		{"counts a letter that is already open", "tallies/racers", "the sum of the groups' counts",
			withTrigger(`BEFORE INSERT ON qgen_dead_letters
				WHEN EXISTS (SELECT 1 FROM qgen_dead_letters WHERE open_as = NEW.open_as)
				BEGIN UPDATE qgen_dead_letters SET open_as = NULL WHERE open_as = NEW.open_as; END`)},
	},
	"or has been taken since t was read": {
		{"takes a tally twice", "tallies/a tally that has changed", "taken twice after one read",
			withTallier(func(s driver.Tallier) driver.Tallier { return takesFreshTallies{s} })},
	},
	"it must return the group that the tally holds, unchanged, or nil if RetryAt has not come": {
		{"ignores the lease", "tallies/a group has", "within its lease",
			withTallier(func(s driver.Tallier) driver.Tallier { return leasesNoGroup{s} })},
		{"adds later letters to a group", "tallies/a group has", "the group that came again",
			withTrigger(`AFTER UPDATE OF example ON qgen_dead_letter_tallies WHEN NEW.example IS NOT NULL
				BEGIN UPDATE qgen_dead_letter_tallies SET group_letters = group_letters + 1; END`)},
	},
	"It must leave any later group alone": {
		{"records whichever group a tally holds", "tallies/a group has", "has removed the next", func(a *adapter) {
			a.Tallier = recordsAnyGroup{a.db, a}
		}},
	},
	"ForgetTally deletes t": {
		{"keeps empty tallies", "tallies/a tally that has changed", "the tallies that are left",
			withTrigger("BEFORE DELETE ON qgen_dead_letter_tallies BEGIN SELECT RAISE(IGNORE); END")},
	},
}

// recordsAnyGroup is a [driver.Tallier] that does not check which group a tally holds.
type recordsAnyGroup struct {
	driver.Tallier
	adapter *adapter
}

func (s recordsAnyGroup) GroupAlerted(ctx, driver.DeadLetterGroup) error {
	_, err := s.adapter.exec("UPDATE qgen_dead_letter_tallies SET retry_at = NULL")
	return err
}

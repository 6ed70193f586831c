package drivertest

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// tallyTests check the contract of [driver.Tallier].
var tallyTests = testGroup{
	"each stored letter with a cause is counted once": func(f *fixture) {
		store := f.tallier()
		letter := driver.DeadLetter{Scope: "s", Queue: "q", Reason: "exhausted"}
		f.buryWithCause(letter, "c", "1", "2", "1")
		f.buryWithCause(letter, "", "3")
		f.buryWithCause(letter, "C", "4")
		f.buryWithCause(driver.DeadLetter{Scope: "s", Queue: "other", Reason: "exhausted"}, "c", "5")
		f.buryWithCause(driver.DeadLetter{Scope: "s", Queue: "q", Reason: "invalid"}, "c", "6")
		f.buryWithCause(driver.DeadLetter{Scope: "S", Queue: "q", Reason: "exhausted"}, "c", "7")

		var got []string
		for _, t := range must(store.Tallies(f.ctx, "s"))(f) {
			got = append(got, fmt.Sprintf("%s %s %s %s %d", t.Scope, t.Queue, t.Reason, t.Cause, t.Letters))
			f.assert(isRecent(t.First) && isRecent(t.ReadAt) && t.TakenAt.IsZero() && t.RetryAt.IsZero(),
				"the times of a new tally are wrong: %+v", t)
		}
		want := []string{"s other exhausted c 1", "s q exhausted C 1", "s q exhausted c 2", "s q invalid c 1"}
		f.equal("the tallies", slices.Sorted(slices.Values(got)), want)
	},

	"an inbox counts its letters": func(f *fixture) {
		f.tallier()
		in := f.openInbox(f.routes()[0], driver.Order{})
		in.put("a1")
		msg := in.only("a1")
		must(in.Bury(f.ctx, msg, in.letterOf(msg), driver.Origin{Route: in.route, Cause: "c"}))(f)
		f.equal("the letters of the tally", f.onlyTally().Letters, 1)
	},

	"a group has its letters, and stays the same until it is recorded": func(f *fixture) {
		store := f.tallier()
		letter := driver.DeadLetter{Queue: "q", Reason: "exhausted", LastError: "down", Body: []byte("\x00\xff")}
		f.buryWithCause(letter, "c", "1", "2")
		first := must(store.TakeGroup(f.ctx, f.onlyTally(), time.Millisecond))(f)
		f.assert(first != nil, "a tally with letters has given no group")

		var times []time.Time
		for range 2 {
			d := must(f.store.NextAlert(f.ctx, "", "q", time.Hour))(f)
			f.assert(d != nil, "a letter that is counted has no alert of its own")
			times = append(times, d.FailedAt)
			if d.MessageID == first.Example.MessageID {
				letter = *d
			}
		}
		slices.SortFunc(times, time.Time.Compare)
		f.equal("the group", *first, driver.DeadLetterGroup{
			Queue: "q", Reason: "exhausted", Cause: "c",
			Count: 2, First: times[0], Last: times[1], Example: letter, Open: 2,
		})

		f.buryWithCause(letter, "c", "3")
		var again *driver.DeadLetterGroup
		f.waitUntil("the group comes again", func() bool {
			again = must(store.TakeGroup(f.ctx, f.onlyTally(), time.Hour))(f)
			return again != nil
		})
		first.Open = 3
		f.equal("the group that came again", *again, *first)
		f.assert(must(store.TakeGroup(f.ctx, f.onlyTally(), time.Hour))(f) == nil, "a group came within its lease")

		f.noError(store.GroupAlerted(f.ctx, *first))
		second := must(store.TakeGroup(f.ctx, f.onlyTally(), time.Hour))(f)
		f.assert(second != nil && second.Count == 1 && second.Example.MessageID == "3",
			"the second group must have only the last letter, and is %+v", second)
		f.noError(store.GroupAlerted(f.ctx, *first))
		f.assert(!f.onlyTally().RetryAt.IsZero(), "recording a group again has removed the next")
	},

	"a tally that has changed is neither taken nor forgotten": func(f *fixture) {
		store := f.tallier()
		letter := driver.DeadLetter{Queue: "q", Reason: "exhausted"}
		f.buryWithCause(letter, "c", "1")
		old := f.onlyTally()
		f.noError(store.ForgetTally(f.ctx, old))
		group := must(store.TakeGroup(f.ctx, f.onlyTally(), time.Hour))(f)
		f.assert(group != nil, "a tally with letters has given no group")
		f.noError(store.ForgetTally(f.ctx, f.onlyTally()))
		f.noError(store.GroupAlerted(f.ctx, *group))
		f.noError(store.ForgetTally(f.ctx, old))
		f.assert(must(store.TakeGroup(f.ctx, f.onlyTally(), time.Hour))(f) == nil, "an empty tally has given a group")

		f.noError(store.ForgetTally(f.ctx, f.onlyTally()))
		f.equal("the tallies that are left", len(must(store.Tallies(f.ctx, ""))(f)), 0)

		f.buryWithCause(letter, "c", "2")
		group = must(store.TakeGroup(f.ctx, old, time.Hour))(f)
		f.assert(group != nil, "a tally that was forgotten and has a new letter has given no group")
		f.noError(store.GroupAlerted(f.ctx, *group))
		f.buryWithCause(letter, "c", "3")
		f.assert(must(store.TakeGroup(f.ctx, old, time.Hour))(f) == nil, "a tally was taken twice after one read")
	},

	"racers put each letter into one group": func(f *fixture) {
		store := f.tallier()
		const racers, each = 4, 5
		var mu sync.Mutex
		var counted int
		takeAll := func() error {
			tallies, err := store.Tallies(f.ctx, "")
			if err != nil || len(tallies) == 0 {
				return err
			}
			group, err := store.TakeGroup(f.ctx, tallies[0], time.Hour)
			if err != nil || group == nil {
				return errors.Join(err, store.ForgetTally(f.ctx, tallies[0]))
			}
			mu.Lock()
			counted += group.Count
			mu.Unlock()
			return store.GroupAlerted(f.ctx, *group)
		}

		f.countWinners(racers, func(racer int) (_ bool, err error) {
			for i := range each {
				// Two racers store each letter.
				letter := driver.DeadLetter{Queue: "q", Reason: "invalid", MessageID: fmt.Sprint(racer/2, "-", i)}
				err = errors.Join(err, f.store.Bury(f.ctx, letter, driver.Origin{Cause: "c"}), takeAll())
			}
			return true, err
		})
		f.noError(takeAll())
		f.equal("the sum of the groups' counts", counted, racers/2*each)
	},
}

// tallier returns the store, or skips the test if it keeps no tallies.
func (f *fixture) tallier() driver.Tallier {
	f.t.Helper()
	store := optional[driver.Tallier](f, "the store", f.store)
	if err := store.CheckTallies(); err != nil {
		f.notApplicable("the store cannot keep tallies: " + err.Error())
	}
	return store
}

// buryWithCause stores a copy of letter for each message id.
func (f *fixture) buryWithCause(letter driver.DeadLetter, cause string, messageIDs ...string) {
	f.t.Helper()
	for _, id := range messageIDs {
		letter.MessageID = id
		f.noError(f.store.Bury(f.ctx, letter, driver.Origin{Cause: cause}))
	}
}

// onlyTally expects that the empty scope has one tally, and returns it.
func (f *fixture) onlyTally() driver.Tally {
	f.t.Helper()
	tallies := must(f.tallier().Tallies(f.ctx, ""))(f)
	f.equal("the number of tallies", len(tallies), 1)
	return tallies[0]
}

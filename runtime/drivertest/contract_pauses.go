package drivertest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// pauseTests check the contract of [driver.PauseKeeper].
var pauseTests = testGroup{
	"each scope, queue and cause has its own record, as it was stored": func(f *fixture) {
		empty := must(f.pauseKeeper().Pauses(f.ctx, "s"))(f)
		f.equal("the number of records in an empty store", len(empty.Records), 0)
		f.assert(isRecent(empty.Now), "the store's clock shows %v", empty.Now)

		at := time.Date(2020, 1, 2, 3, 4, 5, 678e6, time.UTC)
		records := []driver.Pause{
			{Scope: "s", Queue: "Q", Cause: driver.PausedByOperator, Since: at, Reason: strings.Repeat("é'", 1400)},
			{Scope: "s", Queue: "q", Cause: driver.PausedByBreaker, State: strings.Repeat(`{"x"}`, 12_000)},
			{Scope: "s", Queue: "q", Cause: driver.PausedByOperator, Since: at, NextProbe: at.Add(time.Hour)},
			{Scope: "s", Queue: "q", Cause: driver.PausedByThrottle, Since: at, Until: at.Add(time.Second)},
			{Scope: "S", Queue: "q", Cause: driver.PausedByOperator, Since: at},
			{Scope: "", Queue: "q", Cause: driver.PausedByOperator, Since: at},
		}
		for i := range records {
			records[i].Version = fmt.Sprintf("%064d", i)
			f.assert(f.swapPause(records[i], ""), "the first record of its scope, queue and cause was refused")
		}
		f.equal("the records of a scope", f.readPauses("s"), records[:4])
		f.equal("the records of a similar scope", f.readPauses("S"), records[4:5])
		f.equal("the records of the empty scope", f.readPauses(""), records[5:])

		replacement := driver.Pause{Scope: "s", Queue: "q", Cause: driver.PausedByThrottle, Reason: "429", Version: "v"}
		f.assert(f.swapPause(replacement, records[3].Version), "the record was not replaced")
		f.equal("the records after one was replaced", f.readPauses("s"), append(records[:3], replacement))
	},

	"one call replaces each version": func(f *fixture) {
		keeper := f.pauseKeeper()
		record := func(version string) driver.Pause {
			return driver.Pause{Queue: "q", Cause: driver.PausedByBreaker, Version: version}
		}
		f.assert(!f.swapPause(record("new"), "missing"), "a record that does not exist was replaced")

		version := ""
		for round := range 3 {
			winners := f.countWinners(6, func(i int) (bool, error) {
				return keeper.SwapPause(f.ctx, record(fmt.Sprintf("v%d.%d", round, i)), version)
			})
			f.equal("the number of calls that have replaced one version", winners, 1)
			f.assert(!f.swapPause(record("late"), version), "an old version was replaced")
			version = f.readPauses("")[0].Version
			f.wantContains("the version of the record", version, fmt.Sprintf("v%d.", round))
		}
	},
}

// pauseKeeper returns the store's keeper of pauses, or skips the test if it has none.
func (f *fixture) pauseKeeper() driver.PauseKeeper {
	f.t.Helper()
	keeper := optional[driver.PauseKeeper](f, "the store", f.store)
	if err := keeper.CheckPauses(); err != nil {
		f.notApplicable("the store cannot keep pauses: " + err.Error())
	}
	_, keepsAttempts := f.store.(driver.AttemptLog)
	f.assert(keepsAttempts, "the store is a driver.PauseKeeper, and so must be a driver.AttemptLog too")
	return keeper
}

func (f *fixture) swapPause(p driver.Pause, replaces string) bool {
	f.t.Helper()
	return must(f.pauseKeeper().SwapPause(f.ctx, p, replaces))(f)
}

// readPauses returns the records of a scope, sorted by queue and cause, with their times in UTC.
func (f *fixture) readPauses(scope string) []driver.Pause {
	f.t.Helper()
	records := must(f.pauseKeeper().Pauses(f.ctx, scope))(f).Records
	for i, p := range records {
		records[i].Since, records[i].Until, records[i].NextProbe = p.Since.UTC(), p.Until.UTC(), p.NextProbe.UTC()
	}
	slices.SortFunc(records, func(a, b driver.Pause) int {
		return strings.Compare(a.Queue+" "+string(a.Cause), b.Queue+" "+string(b.Cause))
	})
	return records
}

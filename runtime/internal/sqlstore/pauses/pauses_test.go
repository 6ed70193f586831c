package pauses_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/pauses"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqlitetest"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

var (
	ok    = storetest.OK
	equal = storetest.Equal
)

// listed describes the pauses that are in force, each with its age.
func listed(t *testing.T, table *pauses.Table) []string {
	t.Helper()
	found, err := table.List(t.Context())
	ok(t, err)
	var lines []string
	for _, p := range found.Records {
		age := found.Now.Sub(p.Since)
		lines = append(lines, fmt.Sprintf("%s/%s %s %v %s", p.Scope, p.Queue, p.Cause, age, p.Reason))
	}
	return lines
}

func TestAnOperatorPausesAndResumes(t *testing.T) {
	db := sqlitetest.New(t)
	table := pauses.New(db.DB, nil)
	pause := func(scope, note string) bool {
		isNew, err := table.Pause(t.Context(), scope, "q", note)
		ok(t, err)
		return isNew
	}
	resume := func(scope string) bool {
		ended, err := table.End(t.Context(), scope, "q", driver.PausedByOperator)
		ok(t, err)
		return ended
	}

	equal(t, []bool{resume("a"), pause("a", "first"), pause("b", "")}, []bool{false, true, true})
	db.Advance(time.Minute)
	equal(t, []bool{pause("a", ""), pause("b", "second")}, []bool{false, false})
	equal(t, listed(t, table), []string{"a/q operator 1m0s first", "b/q operator 1m0s second"})

	equal(t, []bool{resume("a"), resume("a")}, []bool{true, false})
	equal(t, listed(t, table), []string{"b/q operator 1m0s second"})
	equal(t, pause("a", ""), true)
	equal(t, listed(t, table), []string{"a/q operator 0s ", "b/q operator 1m0s second"})
}

func TestEndingOneCauseLeavesTheOthers(t *testing.T) {
	now := time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC)
	table := pauses.New(sqlitetest.New(t).DB, nil).WithClock(func() time.Time { return now })
	for _, p := range []driver.Pause{
		{Queue: "q", Cause: driver.PausedByOperator, Since: now, Version: "1"},
		{Queue: "q", Cause: driver.PausedByThrottle, Since: now, Until: now.Add(time.Hour), Version: "1"},
		{Queue: "q", Cause: driver.PausedByBreaker, Since: now, Reason: "503", Version: "1"},
	} {
		_, err := table.SwapPause(t.Context(), p, "")
		ok(t, err)
	}

	_, err := table.End(t.Context(), "", "q", driver.PausedByOperator)
	ok(t, err)
	equal(t, listed(t, table), []string{"/q breaker 0s 503", "/q throttle 0s "})
	now = now.Add(time.Hour)
	equal(t, listed(t, table), []string{"/q breaker 1h0m0s 503"})
	_, err = table.End(t.Context(), "", "q", driver.PausedByBreaker)
	ok(t, err)
	equal(t, listed(t, table), []string(nil))
}

func TestOldTablesHaveNoPausesAndRefuseOne(t *testing.T) {
	outdated := errors.New("the tables are at version 1")
	table := pauses.New(sqlitetest.New(t).DB, outdated)
	equal(t, listed(t, table), []string(nil))
	_, err := table.Pause(t.Context(), "", "q", "")
	equal(t, err, outdated)
}

package claims_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/claims"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqlitetest"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

var (
	ok    = storetest.OK
	equal = storetest.Equal
)

const selectKeys = "SELECT idempotency_key FROM qgen_processed_messages"

func newTable(db *sqlitetest.Database) *claims.Table {
	return claims.New(db.DB, sqlstore.SQLite().Claims, "")
}

func bid(key string) driver.Bid {
	return driver.Bid{Queue: "q", Key: key, Token: "first", Lease: time.Minute}
}

func TestWhichBidsWin(t *testing.T) {
	ctx := t.Context()
	db := sqlitetest.New(t)
	table := newTable(db)
	prepare := func(t *testing.T, key, claim string) {
		var err error
		switch claim {
		case "running", "expired":
			_, err = table.Acquire(ctx, bid(key))
		case "done":
			_, err = table.MarkDone(ctx, bid(key))
		}
		ok(t, err)
		if claim == "expired" {
			db.Advance(time.Minute)
		}
	}

	for _, tc := range []struct {
		claim, replaces string
		wins            bool
	}{
		{"none", "", true},
		{"none", "first", false},
		{"none", driver.AnyToken, true},
		{"running", "", false},
		{"running", "first", false},
		{"running", driver.AnyToken, true},
		{"expired", "", false},
		{"expired", "first", true},
		{"expired", "other", false},
		{"done", "", false},
		{"done", driver.AnyToken, false},
	} {
		t.Run(fmt.Sprintf("%s, replacing %q", tc.claim, tc.replaces), func(t *testing.T) {
			prepare(t, t.Name(), tc.claim)
			second := bid(t.Name())
			second.Token = "second"
			second.Replaces = tc.replaces
			won, err := table.Acquire(ctx, second)
			ok(t, err)
			equal(t, won, tc.wins)
		})
	}
}

func TestABatchWinsOnlyTheUnclaimedKeys(t *testing.T) {
	for name, inserter := range map[string]claims.BatchInserter{
		"InsertReturning": claims.InsertReturning,
		"InsertAllOrEach": claims.InsertAllOrEach,
	} {
		t.Run(name, func(t *testing.T) {
			db := sqlitetest.New(t)
			dialect := sqlstore.SQLite().Claims
			dialect.InsertBatch = inserter
			dialect.LookUpBeforeBatch = name == "InsertAllOrEach"
			table := claims.New(db.DB, dialect, "")
			_, err := table.Acquire(t.Context(), bid("b"))
			ok(t, err)

			bids, members := []driver.Bid{bid("c"), bid("b"), bid("a")}, make([]driver.Member, 3)
			ok(t, table.LookUpBeforeBatch(t.Context(), bids, members))
			ok(t, db.DB.Transact(t.Context(), sqldb.Normal, func(r sqldb.Runner) error {
				won, err := table.MarkAllDoneIn(r, bids, members)
				equal(t, won, []int{0, 2})
				return err
			}))
			running := driver.Claim{State: driver.Running, Token: "first", Lease: time.Minute}
			equal(t, members, []driver.Member{{}, {Lost: true, Claim: running}, {}})
			equal(t, db.Strings(selectKeys+" WHERE state = 'done' ORDER BY 1"), []string{"a", "c"})
		})
	}
}

func TestTheSweepKeepsRecentAndRunningClaims(t *testing.T) {
	ctx := t.Context()
	db := sqlitetest.New(t)
	table := newTable(db)
	_, oldErr := table.MarkDone(ctx, bid("old"))
	_, runningErr := table.Acquire(ctx, bid("running"))
	db.Advance(2 * time.Hour)
	_, recentErr := table.MarkDone(ctx, bid("recent"))
	ok(t, errors.Join(oldErr, runningErr, recentErr))

	swept, err := table.Sweep(ctx, "", "q", time.Hour, noWaits{})
	ok(t, err)
	equal(t, swept, 1)
	equal(t, db.Strings(selectKeys+" ORDER BY 1"), []string{"recent", "running"})
}

func TestImportLeavesExistingClaims(t *testing.T) {
	ctx := t.Context()
	table := newTable(sqlitetest.New(t))
	_, err := table.Acquire(ctx, bid("0"))
	ok(t, err)
	var keys []string
	for i := range 2 * sqldb.ShortList {
		keys = append(keys, fmt.Sprint(i))
	}

	added, err := table.Import(ctx, "", "q", append(keys, "1"))
	ok(t, err)
	equal(t, added, len(keys)-1)
	existing, err := table.Details(ctx, "", "0")
	ok(t, err)
	equal(t, existing.State, driver.Running)
}

// noWaits is a guard that keeps no claim.
type noWaits struct{}

func (noWaits) Columns() (string, []any, []any)       { return "1", nil, []any{new(int)} }
func (noWaits) Cutoff(context.Context) (int64, error) { return math.MaxInt64, nil }

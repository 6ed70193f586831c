package attempts_test

import (
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/attempts"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqlitetest"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

var (
	ok    = storetest.OK
	equal = storetest.Equal
)

func TestARecordIsReplacedAndForgotten(t *testing.T) {
	ctx := t.Context()
	table := attempts.New(sqlitetest.New(t).DB, nil)
	read := func(queue string) driver.Attempts {
		a, err := table.Attempts(ctx, "", queue, "id")
		ok(t, err)
		return a
	}

	latest := driver.Attempts{Delivery: 4, Failures: 2, Interruptions: 1, Alone: true}
	ok(t, table.RecordAttempts(ctx, "", "q", "id", driver.Attempts{Delivery: 1, Running: true}))
	ok(t, table.RecordAttempts(ctx, "", "q", "id", latest))
	equal(t, read("q"), latest)
	equal(t, read("other"), driver.Attempts{})

	ok(t, table.ForgetAttempts(ctx, "", "q", []string{"unknown", "id"}))
	equal(t, read("q"), driver.Attempts{})
}

func TestRecordsThatWereLeftBehindAreDeletedAfter30Days(t *testing.T) {
	ctx := t.Context()
	db := sqlitetest.New(t)
	table := attempts.New(db.DB, nil)
	ok(t, table.RecordAttempts(ctx, "", "q", "old", driver.Attempts{Delivery: 1}))
	db.Advance(2 * 24 * time.Hour)
	ok(t, table.RecordAttempts(ctx, "", "q", "recent", driver.Attempts{Delivery: 2}))
	db.Advance(29 * 24 * time.Hour)

	ok(t, table.ForgetAttempts(ctx, "", "q", []string{"another"}))
	equal(t, db.Strings("SELECT delivery FROM qgen_attempts"), []string{"2"})
}

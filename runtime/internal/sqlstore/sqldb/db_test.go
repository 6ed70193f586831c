package sqldb_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqlitetest"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

var (
	ok    = storetest.OK
	equal = storetest.Equal
)

var (
	errBusy     = errors.New("busy")
	errReadOnly = errors.New("read-only")
)

// dialect is SQLite, with errors that a test can return from its own functions.
func dialect() sqldb.Dialect {
	d := sqlstore.SQLite().SQL
	d.Errors.Transient = func(err error) bool { return errors.Is(err, errBusy) }
	d.Errors.Cause = func(err error) sqldb.Cause {
		if errors.Is(err, errReadOnly) {
			return sqldb.ReadOnly
		}
		return sqldb.Unknown
	}
	return d
}

func open(t *testing.T, engine sqldb.Engine) *sqldb.DB {
	db := engine.Open(sqlitetest.Pool(t), dialect())
	ok(t, db.ExecAll(t.Context(), sqldb.Statement{Query: "CREATE TABLE t (n)"}))
	return db
}

func TestOnlyTheLastTryOfATransactionCommits(t *testing.T) {
	for name, engine := range map[string]sqldb.Engine{
		"server":        sqldb.Server{BeginOwn: []string{"BEGIN"}},
		"single writer": sqlitetest.Engine,
		"buffered":      sqldb.Buffered{},
	} {
		t.Run(name, func(t *testing.T) {
			db := open(t, engine)
			tries := 0
			ok(t, db.Transact(t.Context(), sqldb.Normal, func(r sqldb.Runner) error {
				tries++
				ok(t, r.Exec("INSERT INTO t VALUES (?)", tries))
				if tries < 3 {
					return errBusy
				}
				return nil
			}))

			rows, err := sqldb.SelectStrings(t.Context(), db, "SELECT n FROM t")
			ok(t, err)
			equal(t, rows, []string{"3"})
		})
	}
}

func TestNoRetryEndsATransactionAtATransientError(t *testing.T) {
	db := open(t, sqlitetest.Engine)
	tries := 0
	err := db.Transact(t.Context(), sqldb.Normal, func(sqldb.Runner) error {
		tries++
		return sqldb.NoRetry(errBusy)
	})
	equal(t, err, errBusy)
	equal(t, tries, 1)
}

func TestAReadOnlyServerIsReconnectedOnceAndThenCountsAsAnOutage(t *testing.T) {
	resets := 0
	db := open(t, sqldb.Server{BeginOwn: []string{"BEGIN"}, ResetPools: func() { resets++ }})
	tries := 0
	err := db.Write(t.Context(), sqldb.Normal, func(sqldb.Runner) error {
		tries++
		return errReadOnly
	})
	equal(t, errors.Is(err, driver.ErrUnavailable), true)
	equal(t, tries, 2)
	equal(t, resets, 1)
}

func TestAnUrgentWriteNeedsNoFreeConnection(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	pool := sqlitetest.Pool(t)
	pool.SetMaxOpenConns(3)
	db := sqldb.Server{PoolSize: 3}.Open(pool, dialect())
	db.Leases().Attach()
	defer db.Leases().Detach()
	ok(t, db.Leases().Ready(ctx))

	for pool.Stats().InUse < 3 {
		conn, err := pool.Conn(ctx)
		ok(t, err)
		t.Cleanup(func() { ok(t, conn.Close()) })
	}
	_, err := db.Change(ctx, sqldb.Urgent, "CREATE TABLE t (n)")
	ok(t, err)
}

func TestAConnectionIsClosedOnlyIfAHandlerHasChangedItsSession(t *testing.T) {
	for changed, wantOpen := range map[bool]int{false: 1, true: 0} {
		pool := sqlitetest.Pool(t)
		db := sqldb.SingleWriter{Begin: "BEGIN", CleanUp: sqldb.DiscardIfChanged}.Open(pool, dialect())
		tx := db.HandlerTx("q")
		ok(t, db.RunTx(t.Context(), &tx, func(sqldb.Runner) error {
			tx.ChangedSession = changed
			return nil
		}))
		equal(t, pool.Stats().OpenConnections, wantOpen)
	}
}

func TestExpand(t *testing.T) {
	d := sqldb.Dialect{Driver: "pgx", Now: "clock()", IfNew: "ON CONFLICT DO NOTHING"}
	got := d.Expand("INSERT INTO t VALUES (?, {now}, {now} + ?) {if new}")
	equal(t, got, "INSERT INTO t VALUES ($1, clock(), clock() + $2) ON CONFLICT DO NOTHING")
}

func TestHashIsStable(t *testing.T) {
	// This is the SHA-256 of "1:a2:bc".
	equal(t, sqldb.Hash("a", "bc"), "5310a58788781ab25d5ad7c3f85035824b4eb7bdfa394e0ac2186271472b5492")
}

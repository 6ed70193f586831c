package handlertx_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/handlertx"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqlitetest"
	"github.com/qgen-go/qgen/runtime/internal/sqltext"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

var (
	ok    = storetest.OK
	equal = storetest.Equal
)

// run calls work on a connection with an open transaction.
func run(
	t *testing.T, d handlertx.Dialect, o handlertx.Options, work func(driver.Tx) error,
) (handlertx.Result, error) {
	pool := sqlitetest.Pool(t)
	conn, err := pool.Conn(t.Context())
	ok(t, err)
	defer func() { ok(t, conn.Close()) }()
	_, err = conn.ExecContext(t.Context(), "CREATE TABLE t (n UNIQUE); BEGIN")
	ok(t, err)

	o.Conn = conn
	runner := handlertx.Runner{Dialect: d, Errors: new(sqldb.Errors), Pool: sqlx.NewDb(pool, "sqlite3")}
	return runner.Run(t.Context(), o, work)
}

func TestWhichStatementsReachTheConnection(t *testing.T) {
	// With MySQL's syntax, CREATE TABLE counts as a statement that may commit.
	const create = "CREATE TABLE u (n)"
	dialect := handlertx.Dialect{
		Syntax:     sqltext.MySQL,
		NeedsOwnTx: func(s sqltext.Summary) bool { return s.SnapshotRead },
	}
	type (
		options = handlertx.Options
		result  = handlertx.Result
	)
	for name, tc := range map[string]struct {
		options options
		query   string
		want    result
	}{
		"refused":                {options{CommitPolicy: handlertx.Refuse}, create, result{}},
		"stopped":                {options{CommitPolicy: handlertx.Stop}, create, result{NeedsProtection: true}},
		"allowed":                {options{CommitPolicy: handlertx.Allow}, create, result{Used: true}},
		"a savepoint alone":      {options{}, "SAVEPOINT s", result{Used: true}},
		"a savepoint in a group": {options{InGroup: true}, "SAVEPOINT s", result{NeedsOwnTx: true}},
		"a write in a group":     {options{InGroup: true}, "DELETE FROM t", result{Used: true}},
		"a read in a group":      {options{InGroup: true}, "SELECT 1", result{NeedsOwnTx: true}},
		"a temporary table":      {options{}, "CREATE TEMPORARY TABLE u (n)", result{Used: true, ChangedSession: true}},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := run(t, dialect, tc.options, func(tx driver.Tx) error {
				_, err := tx.ExecContext(t.Context(), tc.query)
				return err
			})
			tc.want.CannotShare = tc.query != "DELETE FROM t" && name != "refused"
			equal(t, got, tc.want)
			equal(t, err == nil, tc.want.Used)
		})
	}
}

func TestAnIgnoredErrorThatHasEndedTheTransactionFailsTheRun(t *testing.T) {
	for _, ended := range []bool{false, true} {
		dialect := handlertx.Dialect{HasEnded: func(context.Context, *sql.Conn) bool { return ended }}
		result, err := run(t, dialect, handlertx.Options{}, func(tx driver.Tx) error {
			_, _ = tx.ExecContext(t.Context(), "INSERT INTO t VALUES (1), (1)")
			_, err := tx.ExecContext(t.Context(), "INSERT INTO t VALUES (2)")
			equal(t, errors.Is(err, driver.ErrRolledBack), ended)
			return nil
		})
		equal(t, errors.Is(err, driver.ErrRolledBack), ended)
		storetest.WantError(t, result.FirstError, "UNIQUE")
	}
}

func TestNothingWorksAfterTheRun(t *testing.T) {
	var kept driver.Tx
	_, err := run(t, handlertx.Dialect{}, handlertx.Options{}, func(tx driver.Tx) error {
		kept = tx
		_, err := tx.QueryxContext(t.Context(), "SELECT 1") // The handler leaves these rows open.
		return err
	})
	ok(t, err)

	_, err = kept.ExecContext(t.Context(), "INSERT INTO t VALUES (1)")
	storetest.WantError(t, err, "transaction is over")
	storetest.WantError(t, kept.GetContext(t.Context(), new(int), "SELECT 1"), "closed")
}

// Package sqlitetest opens SQLite databases for the tests of the SQL store's parts.
package sqlitetest

import (
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	_ "modernc.org/sqlite" // registers the driver

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/schema"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

// Engine is the engine for a pool from [Pool].
var Engine = sqldb.SingleWriter{Begin: "BEGIN IMMEDIATE"}

// Pool returns a pool on an empty database, which is removed at the end of the test.
func Pool(t testing.TB) *sql.DB {
	t.Helper()
	const settings = "?_pragma=synchronous(off)&_pragma=journal_mode(wal)"
	pool, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "test.db")+settings)
	storetest.OK(t, err)
	t.Cleanup(func() { storetest.OK(t, pool.Close()) })
	return pool
}

// A Database has qgen's tables, and a clock that only the test moves.
type Database struct {
	DB   *sqldb.DB
	Pool *sql.DB

	t testing.TB
}

// New returns a database with empty tables.
func New(t testing.TB) *Database {
	t.Helper()
	d := &Database{t: t, Pool: Pool(t)}
	d.Exec("CREATE TABLE clock (now INTEGER); INSERT INTO clock VALUES (1800000000000)")

	dialect := sqlstore.SQLite()
	dialect.SQL.Now = "(SELECT now FROM clock)"
	d.DB = Engine.Open(d.Pool, dialect.SQL)
	_, err := schema.Migrate(t.Context(), d.DB, dialect.Schema)
	storetest.OK(t, err)
	return d
}

// Advance moves the database's clock on.
func (d *Database) Advance(by time.Duration) {
	d.t.Helper()
	d.Exec("UPDATE clock SET now = now + ?", by.Milliseconds())
}

// Exec runs a statement.
func (d *Database) Exec(query string, args ...any) {
	d.t.Helper()
	_, err := d.Pool.ExecContext(d.t.Context(), query, args...)
	storetest.OK(d.t, err)
}

// Strings returns the rows of a query with one column.
func (d *Database) Strings(query string) []string {
	d.t.Helper()
	rows, err := sqldb.SelectStrings(d.t.Context(), d.DB, query)
	storetest.OK(d.t, err)
	return rows
}

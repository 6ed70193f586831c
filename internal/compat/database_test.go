package compat_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/mysql"
	"github.com/qgen-go/qgen/runtime/postgres"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// A store is a kind of database.
type store struct {
	name   string
	driver string                                            // the name of the driver for database/sql
	suffix string                                            // added to the DSN of the test's own connections
	empty  func(testing.TB) (dsn string)                     // creates an empty database
	schema func() string                                     // today's SQL for the tables
	open   func(context.Context, *sql.DB) (io.Closer, error) // opens today's adapter, which migrates the tables
}

var sqliteStore = store{
	name:   "sqlite",
	driver: "sqlite",
	suffix: "?_pragma=busy_timeout(60000)",
	schema: sqlite.Schema,
	empty:  func(t testing.TB) string { return filepath.Join(t.TempDir(), "shop.db") },
	open:   func(ctx context.Context, pool *sql.DB) (io.Closer, error) { return sqlite.New(ctx, pool) },
}

var postgresStore = store{
	name:   "postgres",
	driver: "pgx",
	schema: postgres.Schema,
	empty:  testserver.Postgres,
	open:   func(ctx context.Context, pool *sql.DB) (io.Closer, error) { return postgres.NewFromSQL(ctx, pool) },
}

var mysqlStore = store{
	name:   "mysql",
	driver: "mysql",
	suffix: "&multiStatements=true",
	schema: mysql.Schema,
	empty:  testserver.MySQL,
	open:   func(ctx context.Context, pool *sql.DB) (io.Closer, error) { return mysql.New(ctx, pool) },
}

var stores = []store{sqliteStore, postgresStore, mysqlStore}

// onEachStore runs the test on one store at a time, which keeps within the servers' limits on connections.
func onEachStore(t *testing.T, test func(*testing.T, store)) {
	for _, s := range stores {
		t.Run(s.name, func(t *testing.T) { test(t, s) })
	}
}

// A database belongs to one test, which reads it with plain SQL and not through either version of qgen.
type database struct {
	t     *testing.T
	store store
	dsn   string
	pool  *sql.DB
}

// create returns an empty database.
func (s store) create(t *testing.T) *database {
	t.Helper()
	dsn := s.empty(t)
	pool, err := sql.Open(s.driver, dsn+s.suffix)
	ok(t, err)
	t.Cleanup(func() { ok(t, pool.Close()) })
	return &database{t: t, store: s, dsn: dsn, pool: pool}
}

// restore returns a database with the dump that the release wrote. It shifts the stored times as if the dump were a
// minute old, so that a lease that was live then is live in the test. release1/service/fill.go lists the rows.
func (s store) restore(t *testing.T) *database {
	t.Helper()
	db := s.create(t)
	db.exec(string(readFile(t, "release1/testdata/"+s.name+".sql")))
	written := time.UnixMilli(db.number(`SELECT applied_at FROM qgen_migrations`))
	db.moveTimes(time.Since(written) - time.Minute)
	return db
}

// moveTimes adds d to each stored time. A negative d has the same effect as letting that much time pass.
func (db *database) moveTimes(d time.Duration) {
	db.t.Helper()
	db.exec(fmt.Sprintf(`
		UPDATE qgen_messages SET sent_at = sent_at + %[1]d, due_at = due_at + %[1]d;
		UPDATE qgen_processed_messages SET lease_until = lease_until + %[1]d, updated_at = updated_at + %[1]d;
		UPDATE qgen_dead_letters SET sent_at = sent_at + %[1]d, failed_at = failed_at + %[1]d,
			alert_at = alert_at + %[1]d, redriven_at = redriven_at + %[1]d, discarded_at = discarded_at + %[1]d;
		UPDATE qgen_slots SET lease_until = lease_until + %[1]d;
		UPDATE qgen_turns SET last_turn = last_turn + %[2]d`, d.Milliseconds(), d.Microseconds()))
}

func (db *database) exec(script string) {
	db.t.Helper()
	_, err := db.pool.ExecContext(db.t.Context(), script)
	ok(db.t, err)
}

// number returns the result of a query for one integer.
func (db *database) number(query string) (n int64) {
	db.t.Helper()
	ok(db.t, db.pool.QueryRowContext(db.t.Context(), query).Scan(&n))
	return n
}

// rows returns each row as a line of text, in sorted order.
func (db *database) rows(query string) (lines []string) {
	db.t.Helper()
	rows, err := db.pool.QueryContext(db.t.Context(), query)
	ok(db.t, err)
	defer func() { _ = rows.Close() }()

	columns, err := rows.Columns()
	ok(db.t, err)

	for rows.Next() {
		values := make([]sql.NullString, len(columns))
		targets := make([]any, len(columns))
		for i := range values {
			targets[i] = &values[i]
		}
		ok(db.t, rows.Scan(targets...))

		var cells []string
		for _, value := range values {
			if !value.Valid {
				value.String = "NULL"
			}
			cells = append(cells, value.String)
		}
		lines = append(lines, strings.Join(cells, " "))
	}
	ok(db.t, rows.Err())
	slices.Sort(lines)
	return lines
}

// await waits until the query returns exactly the wanted rows, in any order.
func (db *database) await(query string, want ...string) {
	db.t.Helper()
	slices.Sort(want)
	deadline := time.Now().Add(maxWait)
	for {
		got := db.rows(query)
		if slices.Equal(got, want) {
			return
		}
		if time.Now().After(deadline) {
			db.t.Fatalf("%s\n%s", query, difference(want, got))
		}
		time.Sleep(pollInterval)
	}
}

// expect is like await, but does not wait.
func (db *database) expect(query string, want ...string) {
	db.t.Helper()
	slices.Sort(want)
	if got := db.rows(query); !slices.Equal(got, want) {
		db.t.Fatalf("%s\n%s", query, difference(want, got))
	}
}

func difference(want, got []string) []byte {
	return diff.Diff("want", []byte(strings.Join(want, "\n")+"\n"), "got", []byte(strings.Join(got, "\n")+"\n"))
}

const (
	versionQuery     = `SELECT MAX(version) FROM qgen_migrations`
	openLettersQuery = `SELECT reason, idempotency_key FROM qgen_dead_letters WHERE open_as IS NOT NULL`
	// versionHeading starts the SQL of each version in an adapter's Schema.
	versionHeading = "-- qgen tables, version"
)

// latestVersion returns the version of today's tables.
func (s store) latestVersion() string { return fmt.Sprint(strings.Count(s.schema(), versionHeading)) }

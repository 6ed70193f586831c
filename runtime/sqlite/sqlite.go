// Package sqlite keeps queues, claims and dead letters in one SQLite file, beside the
// application's own tables. It needs no cgo, and several processes on one machine can share the file.
package sqlite

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	modernc "modernc.org/sqlite"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// A DB is both the Broker and the Store of a runtime.Config, and a producer's sender.
type DB struct {
	*store
	close func() error
}

type store = sqlstore.Store

// An Option changes how a database is opened.
type Option = sqlstore.Option

// WithoutMigrations leaves the tables to the application's own migrations; see [Schema].
// Opening then fails if they are missing. With those of version 1, a crash costs messages an attempt.
func WithoutMigrations() Option { return sqlstore.WithoutMigrations() }

// WithQueueNames maps each queue's name in the spec to its name in this database, such as
// payments-staging. No key changes with it.
func WithQueueNames(rename func(queue string) string) Option { return sqlstore.WithQueueNames(rename) }

// Schema returns the SQL that creates or upgrades qgen's tables. It is safe to run twice.
func Schema() string { return dialect(0).Schema() }

// Open opens or creates the database at path, with a write-ahead log, foreign keys, and commits
// that survive a loss of power. The path ":memory:" gives a database that ends with Close.
// For other settings, open a pool and pass it to [New].
func Open(ctx context.Context, path string, opts ...Option) (*DB, error) {
	db, err := open(ctx, path, opts)
	if err != nil {
		return nil, fmt.Errorf("sqlite: open %q: %w", path, err)
	}
	return db, nil
}

func open(ctx context.Context, path string, opts []Option) (_ *DB, err error) {
	dsn, err := dataSource(path)
	if err != nil {
		return nil, err
	}
	inner, err := modernc.NewConnector(dsn)
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(connector{inner})
	pool.SetMaxIdleConns(8)
	first, err := pool.Conn(ctx) // held until Close: a database in memory ends with its last connection
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	closeAll := func() error {
		_ = first.Close() // fails only when called again
		return pool.Close()
	}
	var db *DB
	if err = useLog(ctx, first); err == nil {
		db, err = newDB(ctx, pool, true, opts)
	}
	if err != nil {
		return nil, errors.Join(err, closeAll())
	}
	db.close = closeAll
	return db, nil
}

func dataSource(path string) (string, error) {
	const settings = "_txlock=immediate&_time_format=sqlite&_pragma=busy_timeout(60000)&_pragma=synchronous(full)&_pragma=foreign_keys(on)"
	switch {
	case path == ":memory:":
		return "file:/" + rand.Text() + "?vfs=memdb&" + settings, nil
	case path == "" || strings.HasPrefix(path, "file:"):
		return "", errors.New("want the path of a file; for a URI, open a pool and pass it to sqlite.New")
	}
	abs, err := filepath.Abs(path)
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(abs), "/"), RawQuery: settings}
	return uri.String(), err
}

// useLog switches the write-ahead log on. When processes race to, SQLite fails all but one at once,
// whatever the busy_timeout.
func useLog(ctx context.Context, conn *sql.Conn) error {
	for {
		_, err := conn.ExecContext(ctx, "PRAGMA journal_mode = WAL")
		if err == nil || !busy(err) || ctx.Err() != nil {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// New uses the application's own pool, of any size, and leaves its settings as they are.
// It needs SQLite 3.35 or later.
func New(ctx context.Context, pool *sql.DB, opts ...Option) (*DB, error) {
	db, err := newDB(ctx, pool, false, opts)
	if err != nil {
		return nil, fmt.Errorf("sqlite: %w", err)
	}
	return db, nil
}

// newDB returns the store on pool, which is ours if it comes from Open.
func newDB(ctx context.Context, pool *sql.DB, ours bool, opts []Option) (*DB, error) {
	var file string
	if err := pool.QueryRowContext(ctx, "PRAGMA database_list").Scan(new(int), new(string), &file); err != nil {
		return nil, err
	}
	var busyTimeout int
	if err := pool.QueryRowContext(ctx, "PRAGMA busy_timeout").Scan(&busyTimeout); err != nil {
		return nil, err
	}
	d := dialect(busyTimeout)
	d.KeepsPrepared = ours
	// The application's own connection may be all there is of a database in memory, and if the pool
	// has only one, it may hold settings that the application has made once.
	if ours || file != "" && pool.Stats().MaxOpenConnections != 1 {
		d.CleanUp = func(changedSession bool) sqlstore.Cleanup { return sqlstore.Cleanup{Discard: changedSession} }
	}
	s, err := sqlstore.New(ctx, sqlstore.Database{Dialect: d, Pool: pool}, opts)
	if err != nil {
		return nil, err
	}
	return &DB{store: s, close: func() error { return nil }}, nil
}

// Close closes a database from [Open]. It leaves open the pool that was passed to [New].
func (db *DB) Close() error { return db.close() }

// SingleWriter implements driver.SingleWriter.
func (db *DB) SingleWriter() {}

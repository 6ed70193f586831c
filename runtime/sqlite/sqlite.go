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

	"github.com/jmoiron/sqlx"
	modernc "modernc.org/sqlite"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// A DB is both the Broker and the Store of a runtime.Config, and a producer's sender.
//
// An application calls [DB.Pool] and [DB.Close], and its generated producers call [DB.Send]. A DB also implements
// the interfaces of package driver, whose methods the runtime calls. It is safe for concurrent use.
type DB struct {
	*store
	close func() error
}

// store is embedded for the methods of package driver, and the alias keeps the field unexported. DB
// declares Pool and Send again so that go doc shows them. They take a DB by value, as promoted methods do.
type store = sqlstore.Store

// An Option changes how a database is opened.
type Option = sqlstore.Option

// WithoutMigrations leaves qgen's tables to the application's own migrations; see [Schema].
// Opening then fails if the tables are missing. If they are still at version 1, opening succeeds, but a
// crash costs each fetched message an attempt.
func WithoutMigrations() Option { return sqlstore.WithoutMigrations() }

// WithQueueNames maps each queue's name in the spec to its name in this database, such as
// payments-staging. The keys of messages stay the same.
func WithQueueNames(rename func(queue string) string) Option { return sqlstore.WithQueueNames(rename) }

// Schema returns the SQL that creates or upgrades qgen's tables. It is safe to run twice.
func Schema() string { return dialect().Script() }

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

func open(ctx context.Context, path string, opts []Option) (*DB, error) {
	dsn, err := dataSource(path)
	if err != nil {
		return nil, err
	}
	inner, err := modernc.NewConnector(dsn)
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(cachingConnector{inner})
	pool.SetMaxIdleConns(8)

	// One connection is held until Close, because a database in memory ends with its last connection.
	held, err := pool.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	db := &DB{close: func() error {
		_ = held.Close() // It fails only when it is called again.
		return pool.Close()
	}}

	if err := enableWAL(ctx, held); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	db.store, err = newStore(ctx, pool, ownedByQgen, opts)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// dataSource returns the driver's DSN for the path that was passed to Open.
func dataSource(path string) (string, error) {
	const settings = "_txlock=immediate&_time_format=sqlite" +
		"&_pragma=busy_timeout(60000)&_pragma=synchronous(full)&_pragma=foreign_keys(on)"
	switch {
	case path == ":memory:":
		return "file:/" + rand.Text() + "?vfs=memdb&" + settings, nil
	case path == "" || strings.HasPrefix(path, "file:"):
		return "", errors.New("want the path of a file; for a URI, open a pool and pass it to sqlite.New")
	}

	abs, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(abs), "/"), RawQuery: settings}
	return uri.String(), nil
}

// enableWAL switches the write-ahead log on. It needs a loop: when several processes try at once,
// SQLite fails all but one of them without waiting for the busy_timeout.
func enableWAL(ctx context.Context, conn *sql.Conn) error {
	for {
		_, err := conn.ExecContext(ctx, "PRAGMA journal_mode = WAL")
		if err == nil || !isBusy(err) || ctx.Err() != nil {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// New uses the application's own pool, of any size, and leaves its settings as they are.
// It needs SQLite 3.35 or later.
func New(ctx context.Context, pool *sql.DB, opts ...Option) (*DB, error) {
	s, err := newStore(ctx, pool, ownedByApplication, opts)
	if err != nil {
		return nil, fmt.Errorf("sqlite: %w", err)
	}
	return &DB{store: s, close: func() error { return nil }}, nil
}

func newStore(ctx context.Context, pool *sql.DB, owner poolOwner, opts []Option) (*store, error) {
	database, err := describe(ctx, pool, owner)
	if err != nil {
		return nil, err
	}
	return sqlstore.New(ctx, database, opts)
}

// Pool returns the database as an sqlx pool, for the application's own tables. A transactional handler
// must use its Tx instead, or its writes will not commit together with the claim.
func (db DB) Pool() *sqlx.DB { return db.store.Pool() }

// Send puts a batch of messages on a queue in this database, and returns once they are committed. It
// makes a DB a runtime.Sender, so pass the DB to a generated producer, which checks and encodes each
// message. To send inside a transaction, give the producer a handler's Tx, or runtime.Config.Sender(tx).
func (db DB) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	return db.store.Send(ctx, q, batch)
}

// Close closes a database from [Open]. It leaves open the pool that was passed to [New].
func (db *DB) Close() error { return db.close() }

// SingleWriter does nothing. It tells the runtime that an open transaction keeps out every other write;
// see [driver.SingleWriter].
func (db *DB) SingleWriter() {}

// FetchesInBulk does nothing. It tells the runtime that a fetch can take up to 1,000 messages;
// see [driver.BulkBroker].
func (db *DB) FetchesInBulk() {}

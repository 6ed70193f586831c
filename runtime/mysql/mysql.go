// Package mysql keeps queues, claims and dead letters in MySQL 8 or MariaDB 10.6 and later, beside
// the application's own InnoDB tables.
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/secret"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A DB is the Store of a runtime.Config, and can be its Broker and a producer's sender too.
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

// Open connects to the database that dsn names, as user:password@tcp(host:3306)/name or as a
// mysql:// URL. It opens up to 16 connections, and three more for leases.
func Open(ctx context.Context, dsn string, opts ...Option) (*DB, error) {
	db, err := open(ctx, dsn, opts)
	if err != nil {
		return nil, fmt.Errorf("mysql: %w", secret.Hide(err, dsn))
	}
	return db, nil
}

func open(ctx context.Context, dsn string, opts []Option) (*DB, error) {
	config, err := parse(dsn)
	if err != nil {
		return nil, err
	}
	config.Timeout = cmp.Or(config.Timeout, 10*time.Second)
	config.Logger = &mysql.NopLogger{} // The driver would repeat on standard error what the runtime logs.
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}

	pool := newPool(connector, 16)
	spare := newPool(connector, sqldb.SpareConnections)
	db := &DB{close: func() error { return errors.Join(pool.Close(), spare.Close()) }}
	db.store, err = newStore(ctx, pool, spare, opts)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func newPool(connector sqldriver.Connector, size int) *sql.DB {
	pool := sql.OpenDB(connector)
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	pool.SetConnMaxIdleTime(time.Minute) // Leave idle connections to other processes.
	return pool
}

// New uses the application's own pool, from github.com/go-sql-driver/mysql. If the pool has a
// limit, set it first: qgen's transactions then leave two connections for everything else.
func New(ctx context.Context, pool *sql.DB, opts ...Option) (*DB, error) {
	s, err := newStore(ctx, pool, nil, opts)
	if err != nil {
		return nil, fmt.Errorf("mysql: %w", err)
	}
	return &DB{store: s, close: func() error { return nil }}, nil
}

func newStore(ctx context.Context, pool, spare *sql.DB, opts []Option) (*store, error) {
	database, err := describe(ctx, pool, spare)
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
func (db *DB) Close() error {
	if db.store != nil {
		sqlstore.Disconnect(db.store)
	}
	return db.close()
}

// FetchesInBulk does nothing. It tells the runtime that a fetch can take up to 1,000 messages;
// see [driver.BulkBroker].
func (db *DB) FetchesInBulk() {}

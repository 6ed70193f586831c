// Package mysql keeps queues, claims and dead letters in MySQL 8 or MariaDB 10.6 and later, beside
// the application's own InnoDB tables.
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/qgen-go/qgen/runtime/internal/secret"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// A DB is the Store of a runtime.Config, and can be its Broker and a producer's sender too.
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
func Schema() string { return dialect.Schema() }

// Open connects to the database that dsn names, as user:password@tcp(host:3306)/name or as a
// mysql:// URL. It opens up to 16 connections, and two more for leases.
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
	config.Logger = &mysql.NopLogger{} // it would repeat, on standard error, what the runtime logs
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	newPool := func(size int) *sql.DB {
		pool := sql.OpenDB(connector)
		pool.SetMaxOpenConns(size)
		pool.SetMaxIdleConns(size)
		pool.SetConnMaxIdleTime(time.Minute) // so that other processes can have them
		return pool
	}
	pool, spare := newPool(16), newPool(2)
	db := &DB{close: func() error { return errors.Join(pool.Close(), spare.Close()) }}
	if db.store, err = newStore(ctx, pool, spare, opts); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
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
	d, err := newDialect(ctx, pool)
	if err != nil {
		return nil, err
	}
	database := sqlstore.Database{Dialect: d, Pool: pool, Size: pool.Stats().MaxOpenConnections, Spare: spare}
	return sqlstore.New(ctx, database, opts)
}

// Close closes a database from [Open]. It leaves open the pool that was passed to [New].
func (db *DB) Close() error {
	if db.store != nil {
		sqlstore.Disconnect(db.store)
	}
	return db.close()
}

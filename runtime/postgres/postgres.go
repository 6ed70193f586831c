// Package postgres keeps queues, claims and dead letters in PostgreSQL, beside the application's
// own tables.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/secret"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// A DB is the Store of a runtime.Config, and can be its Broker and a producer's sender too.
type DB struct {
	*store
	pgx     *pgxpool.Pool
	closers []func() // run last to first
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

// Open connects to the database that dsn names, as a URL or in keywords. The pool has up to 16
// connections, unless dsn sets pool_max_conns.
func Open(ctx context.Context, dsn string, opts ...Option) (*DB, error) {
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", secret.Hide(err, dsn))
	}
	if !strings.Contains(dsn, "pool_max_conns") {
		config.MaxConns = 16
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, 10*time.Second)
	if !strings.Contains(dsn, "pool_max_conn_idle_time") { // so that other processes can have them
		config.MaxConnIdleTime = time.Minute
	}
	if hasSeveralHosts(&config.ConnConfig.Config) && config.ConnConfig.ValidateConnect == nil {
		config.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", secret.Hide(err, dsn))
	}
	db, err := New(ctx, pool, opts...)
	if err != nil {
		pool.Close()
		return nil, secret.Hide(err, dsn)
	}
	db.closers = append([]func(){pool.Close}, db.closers...)
	return db, nil
}

func hasSeveralHosts(c *pgconn.Config) bool {
	return slices.ContainsFunc(c.Fallbacks, func(f *pgconn.FallbackConfig) bool {
		return f.Host != c.Host || f.Port != c.Port
	})
}

// New uses the application's own pool. With the same settings it opens up to three connections
// beside it: two for leases, which a busy pool must not starve, and one that listens.
func New(ctx context.Context, pool *pgxpool.Pool, opts ...Option) (*DB, error) {
	db := &DB{pgx: pool}
	database, err := db.connect(ctx)
	if err == nil {
		db.store, err = sqlstore.New(ctx, database, opts)
	}
	if err != nil {
		_ = db.Close()
		return nil, fmt.Errorf("postgres: %w", err)
	}
	return db, nil
}

// connect prepares what the store needs beside the application's pool.
func (db *DB) connect(ctx context.Context) (database sqlstore.Database, _ error) {
	config := db.pgx.Config()
	database.Size = int(config.MaxConns)
	err := db.pgx.AcquireFunc(ctx, func(conn *pgxpool.Conn) (err error) {
		database.Pooled, err = isPooled(ctx, conn.Conn())
		return err
	})
	spare, spareErr := db.sidePool(ctx, 2)
	listening, listeningErr := db.sidePool(ctx, 1)
	if err := errors.Join(err, spareErr, listeningErr); err != nil {
		return database, err
	}

	database.Pool = db.closeLater(stdlib.OpenDBFromPool(db.pgx))
	stopListening, reconnect := func() {}, func() {}
	if database.Pooled { // A LISTEN would stay with a session that is lent to others, and we would hear nothing.
		database.Own, database.Spare = db.closeLater(openChecked(db.pgx)), db.closeLater(openChecked(spare))
	} else {
		database.Spare = db.closeLater(stdlib.OpenDBFromPool(spare))
		listener := newListener(listening)
		database.Bell, stopListening, reconnect = listener.bell, listener.stop, listener.reconnect
	}
	db.closers = append(db.closers, stopListening)
	database.ResetPools = func() {
		db.pgx.Reset()
		spare.Reset()
		reconnect()
	}
	hasHooks := config.AfterConnect != nil || config.ConnConfig.AfterConnect != nil || config.PrepareConn != nil ||
		config.BeforeAcquire != nil //nolint:staticcheck // it is deprecated, and applications still set it
	database.Dialect, err = newDialect(ctx, database.Pool, hasHooks)
	return database, err
}

// sidePool returns a pool with the settings of the application's, which connects only when it is used.
func (db *DB) sidePool(ctx context.Context, size int32) (*pgxpool.Pool, error) {
	config := db.pgx.Config()
	config.MaxConns, config.MinConns, config.MinIdleConns = size, 0, 0
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err == nil {
		db.closers = append(db.closers, pool.Close)
	}
	return pool, err
}

func (db *DB) closeLater(view *sql.DB) *sql.DB {
	db.closers = append(db.closers, func() { _ = view.Close() }) // it keeps no connections
	return view
}

// NewFromSQL uses the application's own database/sql pool. Idle consumers then poll.
func NewFromSQL(ctx context.Context, pool *sql.DB, opts ...Option) (*DB, error) {
	d, err := newDialect(ctx, pool, true)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	d.BeginWith = nil // a connector may wrap pgx's connections, as for tracing
	s, err := sqlstore.New(ctx, sqlstore.Database{Dialect: d, Pool: pool, Size: pool.Stats().MaxOpenConnections}, opts)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	return &DB{store: s}, nil
}

// PgxPool returns the connections of Pool as pgx has them. It is nil after [NewFromSQL].
func (db *DB) PgxPool() *pgxpool.Pool { return db.pgx }

// Close closes what qgen has opened, and leaves the application's own pool open.
func (db *DB) Close() error {
	if db.store != nil {
		sqlstore.Disconnect(db.store)
	}
	for i := len(db.closers) - 1; i >= 0; i-- {
		db.closers[i]()
	}
	return nil
}

// SendIn implements [driver.Outbox].
func (db *DB) SendIn(ctx context.Context, tx any, r driver.Route, q driver.Queue, batch []driver.Outgoing) error {
	native, ok := tx.(pgx.Tx)
	if !ok {
		return db.store.SendIn(ctx, tx, r, q, batch)
	}
	return sqlstore.InsertIn(ctx, db.store, native.Exec, r, q, batch)
}

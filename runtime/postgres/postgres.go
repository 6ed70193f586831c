// Package postgres keeps queues, claims and dead letters in PostgreSQL, beside the application's
// own tables.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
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
	pgx     *pgxpool.Pool
	closers []func() // Close calls them from last to first.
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

// Open connects to the database that dsn names, as a URL or in keywords. The pool has up to 16
// connections, unless dsn sets pool_max_conns.
func Open(ctx context.Context, dsn string, opts ...Option) (*DB, error) {
	pool, err := openPool(ctx, dsn)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", secret.Hide(err, dsn))
	}
	db, err := New(ctx, pool, opts...)
	if err != nil {
		pool.Close()
		return nil, secret.Hide(err, dsn)
	}
	db.closers = slices.Insert(db.closers, 0, pool.Close)
	return db, nil
}

// openPool returns a pool for dsn, with qgen's defaults for what dsn does not set.
func openPool(ctx context.Context, dsn string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(dsn, "pool_max_conns") {
		config.MaxConns = 16
	}
	if !strings.Contains(dsn, "pool_max_conn_idle_time") {
		config.MaxConnIdleTime = time.Minute // Leave idle connections to other processes.
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, 10*time.Second)
	if hasSeveralHosts(&config.ConnConfig.Config) && config.ConnConfig.ValidateConnect == nil {
		config.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	return pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
}

func hasSeveralHosts(c *pgconn.Config) bool {
	return slices.ContainsFunc(c.Fallbacks, func(f *pgconn.FallbackConfig) bool {
		return f.Host != c.Host || f.Port != c.Port
	})
}

// New uses the application's own pool. It opens up to four more connections with the same settings:
// three for renewing leases, which must not wait for a busy pool, and one that listens for sends.
func New(ctx context.Context, pool *pgxpool.Pool, opts ...Option) (*DB, error) {
	db := &DB{pgx: pool}
	d, err := db.connect(ctx)
	if err == nil {
		db.store, err = d.newStore(ctx, opts)
	}
	if err != nil {
		_ = db.Close()
		return nil, fmt.Errorf("postgres: %w", err)
	}
	return db, nil
}

// connect prepares what the store needs beside the application's pool. Close frees all of it.
func (db *DB) connect(ctx context.Context) (*description, error) {
	behindPooler, err := isBehindPooler(ctx, db.pgx)
	if err != nil {
		return nil, err
	}
	spare, err := db.newSidePool(ctx, sqldb.SpareConnections)
	if err != nil {
		return nil, err
	}
	config := db.pgx.Config()
	d, err := describe(ctx, db.closeLater(stdlib.OpenDBFromPool(db.pgx)), hasHooks(config))
	if err != nil {
		return nil, err
	}
	d.completer.BeginWith = beginWith
	d.engine.PoolSize = int(config.MaxConns)
	d.engine.BehindPooler = behindPooler
	resetPools := func() {
		db.pgx.Reset()
		spare.Reset()
	}

	if behindPooler {
		// There is no listener, as its LISTEN would stay with a session that the pooler lends to others.
		d.storePool = db.closeLater(openChecked(db.pgx))
		d.engine.Spare = db.closeLater(openChecked(spare))
		d.engine.ResetPools = resetPools
		return d, nil
	}

	listenerPool, err := db.newSidePool(ctx, 1)
	if err != nil {
		return nil, err
	}
	listener := newListener(listenerPool)
	db.closers = append(db.closers, listener.stop)
	d.notifier = listener.notifier
	d.execSend = execOnPool(db.pgx)
	d.engine.Spare = db.closeLater(stdlib.OpenDBFromPool(spare))
	d.engine.ResetPools = func() {
		resetPools()
		listener.reconnect()
	}
	return d, nil
}

// hasHooks reports whether the application runs code of its own on the pool's connections.
func hasHooks(config *pgxpool.Config) bool {
	return config.AfterConnect != nil || config.ConnConfig.AfterConnect != nil || config.PrepareConn != nil ||
		config.BeforeAcquire != nil //nolint:staticcheck // It is deprecated, but applications still set it.
}

// newSidePool returns a pool with the settings of the application's. It connects only when it is used.
func (db *DB) newSidePool(ctx context.Context, size int32) (*pgxpool.Pool, error) {
	config := db.pgx.Config()
	config.MaxConns = size
	config.MinConns = 0
	config.MinIdleConns = 0
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	db.closers = append(db.closers, pool.Close)
	return pool, nil
}

// closeLater makes Close close a database/sql view of a pgx pool, and returns the view.
func (db *DB) closeLater(view *sql.DB) *sql.DB {
	db.closers = append(db.closers, func() { _ = view.Close() }) // It holds no connections, so it cannot fail.
	return view
}

// NewFromSQL uses the application's own database/sql pool. Idle consumers then poll for messages.
func NewFromSQL(ctx context.Context, pool *sql.DB, opts ...Option) (*DB, error) {
	// The pool's connector may set up each session. It may also wrap the connections of pgx, as tracing
	// does, so beginWith cannot be used.
	const hasSetUp = true
	d, err := describe(ctx, pool, hasSetUp)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	d.engine.PoolSize = pool.Stats().MaxOpenConnections

	s, err := d.newStore(ctx, opts)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	return &DB{store: s}, nil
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

// PgxPool returns the pgx pool that holds the connections of [DB.Pool]. It is nil after [NewFromSQL].
func (db *DB) PgxPool() *pgxpool.Pool { return db.pgx }

// Close closes what qgen has opened, and leaves the application's own pool open.
func (db *DB) Close() error {
	if db.store != nil {
		sqlstore.Disconnect(db.store)
	}
	for _, closeOne := range slices.Backward(db.closers) {
		closeOne()
	}
	return nil
}

// FetchesInBulk does nothing. It tells the runtime that a fetch can take up to 1,000 messages;
// see [driver.BulkBroker].
func (db *DB) FetchesInBulk() {}

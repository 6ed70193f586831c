// Package sqlstore is a queue and a store in an SQL database. The adapters add a [Dialect] and a
// way to connect.
//
// Times are whole milliseconds since 1970 on the database's clock, so neither a session's time
// zone nor a process's clock has any part in them.
package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A Store implements [driver.Broker] and [driver.Store].
type Store struct {
	pool      *sqlx.DB // as the application sees it
	db, spare *sqlx.DB
	dialect   *Dialect
	options
	slots      *txSlots
	door       door
	leaseConn  leaseConn
	resetPools func()
	pooled     bool
	bell       *Bell

	version     int    // of the tables, as far as this store can use them
	notMigrated error  // why that is not the latest; it wraps errors.ErrUnsupported
	brokerID    string // see [Store.BrokerID]

	// These are expanded once, as nearly each message needs one of them.
	insertNewClaim, insertUnlockedClaim string

	undoneAt        atomic.Pointer[time.Time] // when a group last had to go back to a savepoint
	dropsLater      atomic.Bool               // whether a call of dropConnections is scheduled
	fastestBegin    atomic.Int64              // see [Store.noteBegin]
	attemptsSweptIn atomic.Int64              // an hour since 1970
	protectedQueues sync.Map                  // the names of those that need [Dialect.ProtectedSteps]
	sweptUpTo       sync.Map                  // by scope and queue, the updated_at of the claim that was last swept
}

var _ interface {
	driver.Broker
	driver.Identified
	driver.Store
	driver.Grouper
	driver.AttemptLog
	driver.Attacher
	driver.SharedOutbox
} = (*Store)(nil)

// An Option changes how a database is opened.
type Option func(*options)

type options struct {
	keepSchema bool
	rename     func(string) string
}

// WithoutMigrations checks the tables' version, and changes nothing.
func WithoutMigrations() Option { return func(o *options) { o.keepSchema = true } }

// WithQueueNames maps the spec's queue names to those in the table.
func WithQueueNames(rename func(string) string) Option { return func(o *options) { o.rename = rename } }

// A Database is what an adapter has connected to.
type Database struct {
	Dialect *Dialect
	Pool    *sql.DB
	Size    int     // the most connections that Pool has; 0 for no limit
	Own     *sql.DB // if set, what the store's own statements use: another view of the connections of Pool
	Spare   *sql.DB // if set, a pool for renewals alone
	Bell    *Bell   // if set, one that the adapter rings too
	// ResetPools, if set, closes the connections of all pools, at once or when they are given back.
	ResetPools func()
	// Pooled says that a pooler such as PgBouncer stands before the server.
	Pooled bool
}

// New returns the store in db, with its tables up to date.
func New(ctx context.Context, db Database, opts []Option) (*Store, error) {
	dialect := *db.Dialect
	wrap := func(pool *sql.DB) *sqlx.DB { return sqlx.NewDb(pool, dialect.Driver) }
	own := cmp.Or(db.Own, db.Pool)
	transactions := max(cmp.Or(db.Size, math.MaxInt32)-2, 1)
	if dialect.SingleWriter {
		transactions = 1
	}
	s := &Store{
		pool: wrap(db.Pool), db: wrap(own), spare: wrap(cmp.Or(db.Spare, own)), dialect: &dialect,
		slots: newTxSlots(transactions), door: door{lock: make(semaphore, 1)},
		leaseConn:  leaseConn{dialect: &dialect, lock: make(semaphore, 1)},
		resetPools: db.ResetPools, pooled: db.Pooled, bell: cmp.Or(db.Bell, new(Bell)),
	}
	s.insertNewClaim = dialect.expand(insertClaim + " {if new}")
	s.insertUnlockedClaim = dialect.expand(intoClaims + " SELECT " + claimValues + " " + dialect.TryLockKey + " {if new}")
	hasServer := !dialect.SingleWriter && !dialect.Collects
	if hasServer && (db.Spare != nil || db.Size == 0 || db.Size > 2) {
		s.leaseConn.pool = s.spare
	}
	s.rename = func(name string) string { return name }
	for _, opt := range opts {
		opt(&s.options)
	}
	err := s.migrate(ctx)
	if err == nil && dialect.Locate != "" {
		err = s.read(ctx, func(r runner) error {
			_, err := r.first(dialect.Locate, dialect.anew(), &dialect.Qualifier)
			return err
		})
	}
	return s, err
}

// Pool returns the database, for the application's own tables. A handler with a Tx must use that.
func (s *Store) Pool() *sqlx.DB { return s.pool }

// millis rounds up, so that nothing happens early.
func millis(d time.Duration) int64 { return int64((d + time.Millisecond - 1) / time.Millisecond) }

func fromMillis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

// blob keeps an empty body from being bound as NULL.
func blob(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}

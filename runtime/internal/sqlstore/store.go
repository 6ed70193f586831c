// Package sqlstore is a queue and a store in an SQL database. The adapters add a [Dialect] and a
// way to connect.
//
// Times are whole milliseconds since 1970 on the database's clock, so neither a session's time
// zone nor a process's clock has any part in them.
package sqlstore

import (
	"context"
	"database/sql"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A Dialect is what differs between databases.
type Dialect struct {
	Driver     string // a name by which sqlx knows the style of placeholders
	Now        string // an expression for the time
	Migrations []Migration
	Migrated   string        // a query that counts the tables called qgen_migrations
	Poll       time.Duration // how often an idle consumer looks for messages from other processes

	Begin, Commit string
	Reset         string // if set, runs after each transaction, to undo what Begin did to the connection
	SingleWriter  bool   // whether a transaction keeps out every other write

	IfNew string // ends an INSERT so that it skips a row whose key exists
	Lease string // leases and returns due messages; see [LeaseSet]

	// Transient reports an error that says only "not now", such as a deadlock or a locked file.
	Transient func(error) bool
	// Ended reports whether the transaction is gone, after a statement in it has failed.
	Ended func(context.Context, *sql.Conn) bool
}

// A Store implements [driver.Broker] and [driver.Store].
type Store struct {
	db      *sqlx.DB
	dialect *Dialect
	options
	gate gate
	bell bell
}

var (
	_ driver.Broker = (*Store)(nil)
	_ driver.Store  = (*Store)(nil)
)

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

// New returns the store in db, with its tables up to date.
func New(ctx context.Context, db *sql.DB, d *Dialect, opts []Option) (*Store, error) {
	s := &Store{db: sqlx.NewDb(db, d.Driver), dialect: d, gate: newGate()}
	s.rename = func(name string) string { return name }
	for _, opt := range opts {
		opt(&s.options)
	}
	return s, s.migrate(ctx)
}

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

// Package sqldb runs the SQL store's statements and transactions. It chooses a connection, retries
// what has failed only for the moment, and marks each error with its kind from package driver.
// It knows none of qgen's tables.
//
// An adapter describes its database with a [Dialect], and chooses one [Engine].
package sqldb

import (
	"context"
	"database/sql"
	"time"
)

// An Engine is the way in which one kind of database runs writes and transactions. The engines are
// [Server], [SingleWriter] and [Buffered].
type Engine interface {
	// Open returns a DB that takes its connections from pool. It makes no request.
	Open(pool *sql.DB, dialect Dialect) *DB
}

// A writer is the part of a [DB] that each [Engine] implements in its own way.
type writer interface {
	// write implements [DB.Write].
	write(ctx context.Context, p Priority, fn func(Runner) error) error
	// transact implements [DB.RunTx].
	transact(ctx context.Context, tx *Tx, fn func(Runner) error) error
	// canReadAfterWrite implements [DB.CanReadAfterWrite].
	canReadAfterWrite() bool
}

// A DB runs statements and transactions on one database. It is safe for concurrent use.
type DB struct {
	conns  *connections
	writer writer

	ownSteps     Steps // of the store's own transactions
	handlerSteps Steps // of a handler's transaction
	cleanUp      CleanUpFunc
}

// A Priority says whether a write may wait behind handlers.
type Priority int

const (
	// Normal writes share connections and locks with the transactions of handlers.
	Normal Priority = iota
	// Urgent writes go ahead of handlers, because a lease would expire while they waited.
	Urgent
	// Renewal is for the lease of a claim or a slot. It is urgent, and on a server it does not wait behind
	// other urgent writes either, because those can wait for a row that a stuck process has locked.
	Renewal
)

// Dialect returns the dialect of the database. The caller must not change it.
func (db *DB) Dialect() *Dialect { return db.conns.dialect }

// Read calls fn, which must only read. After a transient error it calls fn again.
func (db *DB) Read(ctx context.Context, fn func(Runner) error) error {
	return db.conns.retry(ctx, Normal, func() error {
		return fn(db.conns.runner(ctx, db.conns.main))
	})
}

// Write calls fn, whose statements need not commit together. After a transient error it calls fn
// again, so the statements must be safe to run twice.
func (db *DB) Write(ctx context.Context, p Priority, fn func(Runner) error) error {
	return db.writer.write(ctx, p, fn)
}

// Change writes with one statement, and reports whether the statement changed a row.
func (db *DB) Change(ctx context.Context, p Priority, query string, args ...any) (bool, error) {
	var changed bool
	err := db.Write(ctx, p, func(r Runner) (err error) {
		changed, err = r.Change(query, args...)
		return err
	})
	return changed && err == nil, err
}

// Transact calls fn in a transaction of the store's own, and commits it if fn returns nil. After a
// transient error it rolls back and calls fn again.
func (db *DB) Transact(ctx context.Context, p Priority, fn func(Runner) error) error {
	return db.writer.transact(ctx, &Tx{Steps: db.ownSteps, priority: p}, fn)
}

// WriteAtomically is like [DB.Transact] at the priority [Normal], for a short transaction. As with
// [DB.Write], it does not wait for a slot on a server, so a handler that holds one can call it.
func (db *DB) WriteAtomically(ctx context.Context, fn func(Runner) error) error {
	return db.writer.transact(ctx, &Tx{Steps: db.ownSteps, short: true}, fn)
}

// HandlerTx returns a transaction for the handlers of a queue. Pass it to [DB.RunTx].
func (db *DB) HandlerTx(queue string) Tx {
	return Tx{Steps: db.handlerSteps, queue: queue, cleanUp: db.cleanUp}
}

// RunTx is like [DB.Transact], for a transaction from [DB.HandlerTx]. To keep fn from being called
// again once a handler has run, wrap its error with [NoRetry].
func (db *DB) RunTx(ctx context.Context, tx *Tx, fn func(Runner) error) error {
	return db.writer.transact(ctx, tx, fn)
}

// CanReadAfterWrite reports whether a transaction can still run queries after its first write.
func (db *DB) CanReadAfterWrite() bool { return db.writer.canReadAfterWrite() }

// A Statement is a write with its arguments.
type Statement struct {
	Query string
	Args  []any
}

// ExecAll runs statements in one transaction. No statement can depend on the result of another, so
// this works with every [Engine].
func (db *DB) ExecAll(ctx context.Context, statements ...Statement) error {
	return db.Transact(ctx, Normal, func(r Runner) error {
		for _, s := range statements {
			if err := r.Exec(s.Query, s.Args...); err != nil {
				return err
			}
		}
		return nil
	})
}

// Select returns the rows of a query. The function columns returns the fields of a row that the
// query's columns are scanned into. After an error, Select returns no rows.
func Select[T any](ctx context.Context, db *DB, columns func(*T) []any, query string, args ...any) ([]T, error) {
	var rows []T
	err := db.Read(ctx, func(r Runner) error {
		var row T
		rows = nil
		return r.Each(query, args, columns(&row), func() { rows = append(rows, row) })
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}

// SelectStrings is [Select] for a query with one column of text.
func SelectStrings(ctx context.Context, db *DB, query string, args ...any) ([]string, error) {
	return Select(ctx, db, func(s *string) []any { return []any{s} }, query, args...)
}

// Now returns the time on the database's clock.
func (db *DB) Now(ctx context.Context) (time.Time, error) {
	var now time.Time
	err := db.Read(ctx, func(r Runner) error {
		_, err := r.First(`SELECT {now}`, nil, ScanTime(&now))
		return err
	})
	return now, err
}

// MaxTransactions returns how many transactions may be open at once, while the server refuses no connection.
func (db *DB) MaxTransactions() int { return db.conns.slots.size }

// ReserveSlot keeps a transaction slot free for a queue from now on, so that busy queues cannot
// keep its handlers from starting.
func (db *DB) ReserveSlot(queue string) { db.conns.slots.reserve(queue) }

// Leases returns the connection that a consuming process keeps for urgent writes.
func (db *DB) Leases() *LeaseConn { return db.conns.leases }

// DropConnections closes the idle connections, so that new ones reach the new primary after a
// failover. Call it when a statement that did not go through the DB fails with [ReadOnly].
func (db *DB) DropConnections() { db.conns.dropIdle() }

// DropConnectionsSoon calls [DB.DropConnections] after a moment, by which time the application has
// probably given back a connection that it is using now.
func (db *DB) DropConnectionsSoon() { db.conns.dropIdleSoon() }

// RecordBegin is told when a handler's transaction has run its first statement. If a pooler made
// the transaction wait for long, the DB runs fewer transactions at once.
func (db *DB) RecordBegin(tx *Tx) {
	if pooler := db.conns.pooler; pooler != nil && pooler.isCongested(time.Since(tx.started)) {
		db.conns.slots.shrink()
	}
}

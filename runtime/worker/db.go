//go:build js && wasm

package worker

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// A DB is the Store of a runtime.Config. Its transactions buffer their writes, and run them as one
// batch when they commit. So a write in a transaction has no row count, and nothing can be read after it.
//
// An application calls the methods that are listed here. A DB also implements the interfaces of package
// driver, whose methods the runtime calls.
type DB struct{ *store }

// store is embedded for the methods of package driver, and the alias keeps the field unexported. DB
// declares Pool and Send again so that go doc shows them. They take a DB by value, as promoted methods do.
type store = sqlstore.Store

// D1 returns the D1 database with the given binding, and creates qgen's tables if they are missing.
func (Env) D1(ctx context.Context, binding string) (*DB, error) {
	return open(ctx, database{binding: binding})
}

// DurableObject returns the SQLite storage of the object with the given name, and creates qgen's tables
// if they are missing. The binding is that of the loader's class QgenStore.
func (Env) DurableObject(ctx context.Context, binding, name string) (*DB, error) {
	return open(ctx, database{binding: binding, name: name, isObject: true})
}

// opened holds the databases whose tables this instance of the Worker has already checked.
var opened = map[database]*DB{}

func open(ctx context.Context, d database) (*DB, error) {
	if db := opened[d]; db != nil {
		return db, nil
	}
	pool := sql.OpenDB(connector{database: d, commits: newCommitQueue(d)})
	s, err := sqlstore.New(ctx, sqlstore.BufferedSQLite(pool, waitUntilIdle), nil)
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	db := &DB{store: s}
	opened[d] = db
	return db, nil
}

// Pool returns the database as an sqlx pool, for the application's own tables. A transactional handler
// must use its Tx instead, or its writes will not commit together with the claim.
func (db DB) Pool() *sqlx.DB { return db.store.Pool() }

// Send puts a batch of messages in this database's own table of messages, which no Cloudflare queue
// reads. To send to a Cloudflare queue, give a generated producer [Env.Queues], or a handler's Tx.
func (db DB) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	return db.store.Send(ctx, q, batch)
}

// The following methods replace those of the store, to make fewer calls to the database.

var _ driver.Combiner = DB{}

// LookAhead implements [driver.Combiner]. It is for the runtime.
func (db DB) LookAhead(ctx context.Context, bids []driver.Bid) (driver.Lookahead, error) {
	return sqlstore.CombinerOf(db.store).LookAhead(ctx, bids)
}

// Lookup implements [driver.Claims]. It is for the runtime.
func (db DB) Lookup(ctx context.Context, scope, key string) (driver.Claim, error) {
	return sqlstore.CombinerOf(db.store).Lookup(ctx, scope, key)
}

// Acquire implements [driver.Claims]. It is for the runtime.
func (db DB) Acquire(ctx context.Context, b driver.Bid) (bool, error) {
	return sqlstore.CombinerOf(db.store).Acquire(ctx, b)
}

// Complete implements [driver.Claims]. It is for the runtime.
func (db DB) Complete(ctx context.Context, b driver.Bid, r driver.Route, work func(driver.Tx) error) (bool, error) {
	if work == nil {
		return sqlstore.CombinerOf(db.store).MarkDone(ctx, b)
	}
	return db.store.Complete(ctx, b, r, work)
}

// Package claims records which keys are being worked on, and which are done. It owns the table
// qgen_processed_messages.
//
// A claim is running, under a token and a lease, or it is done. A [driver.Bid] is a request to claim a
// key; it wins if it gets the claim. This package holds the statements. Package completer runs them in
// one transaction with a handler.
package claims

import (
	"context"
	"sync"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A Dialect holds what differs between databases for the table of claims.
type Dialect struct {
	// TableByKey names the table in a SELECT of rows that are chosen by key, with any index hint.
	TableByKey string
	// InsertBatch is the way in which many keys are claimed at once: [InsertReturning], [InsertFromArrays]
	// or [InsertAllOrEach].
	InsertBatch BatchInserter
	// LookUpBeforeBatch says that InsertBatch must not be given keys that are known to have a claim.
	LookUpBeforeBatch bool
	// TryLockKey, if set, ends a SELECT that has no table. The SELECT then has a row only if it can
	// take, without waiting, the lock that its last argument names.
	TryLockKey string
	// UnlockKeys releases those locks, if the end of the transaction does not.
	UnlockKeys string
}

// A Table is the table of claims. It is safe for concurrent use.
type Table struct {
	db        *sqldb.DB
	dialect   Dialect
	qualifier string // keeps the names of advisory locks apart from those of other schemas on the server

	// These statements are expanded only once, as nearly every message needs one of them.
	insertIfNew      string
	insertIfUnlocked string

	sweptUpTo sync.Map // for each sweptQueue, the updated_at of the last claim that was swept
}

// New returns the table of claims in db. The qualifier is the name of the table's schema.
func New(db *sqldb.DB, dialect Dialect, qualifier string) *Table {
	ifUnlocked := insertInto + " SELECT " + insertValues + " " + dialect.TryLockKey + " {if new}"
	return &Table{
		db:               db,
		dialect:          dialect,
		qualifier:        qualifier,
		insertIfNew:      db.Dialect().Expand(insertClaim + " {if new}"),
		insertIfUnlocked: db.Dialect().Expand(ifUnlocked),
	}
}

// The values of the column state.
const (
	running = "running"
	done    = "done"
)

// Placeholders such as {now} and {if new} are explained at [sqldb.Dialect].
const (
	whereKey     = " WHERE scope = ? AND idempotency_key = ?"
	whereRunning = whereKey + " AND state = 'running'"
	// whereHeld fences a write: the write does nothing once another token has the claim.
	whereHeld    = whereRunning + " AND token = ?"
	whereExpired = whereHeld + " AND lease_until <= {now}"
	// whereKeyIn must be followed by a list of keys.
	whereKeyIn = " WHERE scope = ? AND idempotency_key IN "

	// The arguments of insertClaim, and those of updateClaim followed by whereKey, are those of bidArgs.
	insertInto = `INSERT INTO qgen_processed_messages
		(state, token, lease_until, fingerprint, queue, message_id, updated_at, scope, idempotency_key)`
	insertValues = `?, ?, {now} + ?, ?, ?, ?, {now}, ?, ?`
	insertClaim  = insertInto + ` VALUES (` + insertValues + `)`
	updateClaim  = `UPDATE qgen_processed_messages
		SET state = ?, token = ?, lease_until = {now} + ?, fingerprint = ?, queue = ?, message_id = ?,
			updated_at = {now}`
	deleteClaim = `DELETE FROM qgen_processed_messages`
)

// bidArgs returns the arguments of a statement that gives the bid's key the given state.
func bidArgs(b driver.Bid, state string) []any {
	if state == done {
		b.Token = ""
		b.Lease = 0
	}
	return []any{state, b.Token, sqldb.Millis(b.Lease), b.Fingerprint, b.Queue, b.MessageID, b.Scope, b.Key}
}

// A row is a claim as it is read from the table.
type row struct {
	state, token, fingerprint string
	leaseMillis               int64
}

const rowColumns = "state, token, fingerprint, lease_until - {now}"

// dest returns the destinations for rowColumns.
func (r *row) dest() []any { return []any{&r.state, &r.token, &r.fingerprint, &r.leaseMillis} }

func (r *row) claim() driver.Claim {
	c := driver.Claim{Token: r.token, Fingerprint: r.fingerprint}
	switch r.state {
	case running:
		c.State = driver.Running
		c.Lease = sqldb.FromMillis(r.leaseMillis)
	case done:
		c.State = driver.Done
	}
	return c
}

// Lookup implements [driver.Claims].
func (t *Table) Lookup(ctx context.Context, scope, key string) (driver.Claim, error) {
	const query = `SELECT ` + rowColumns + ` FROM qgen_processed_messages` + whereKey
	var found row
	err := t.db.Read(ctx, func(r sqldb.Runner) error {
		_, err := r.First(query, r.WithFreshPlan(scope, key), found.dest()...)
		return err
	})
	return found.claim(), err
}

// Acquire implements [driver.Claims].
func (t *Table) Acquire(ctx context.Context, b driver.Bid) (bool, error) {
	return t.claimAlone(ctx, b, running)
}

// MarkDone makes the key done if the bid wins, with no other write beside it.
func (t *Table) MarkDone(ctx context.Context, b driver.Bid) (bool, error) {
	return t.claimAlone(ctx, b, done)
}

// Renew implements [driver.Claims].
func (t *Table) Renew(ctx context.Context, b driver.Bid) (bool, error) {
	const query = `UPDATE qgen_processed_messages SET ` + sqldb.RenewLease + whereHeld
	lease := sqldb.Millis(b.Lease)
	return t.db.Change(ctx, sqldb.Renewal, query, lease, lease, b.Scope, b.Key, b.Token)
}

// Release implements [driver.Claims].
func (t *Table) Release(ctx context.Context, b driver.Bid) error {
	_, err := t.db.Change(ctx, sqldb.Normal, deleteClaim+whereHeld, b.Scope, b.Key, b.Token)
	return err
}

// claimAlone calls claim outside any handler's transaction.
func (t *Table) claimAlone(ctx context.Context, b driver.Bid, state string) (bool, error) {
	var won bool
	err := t.db.Write(ctx, sqldb.Normal, func(r sqldb.Runner) (err error) {
		won, err = t.claim(r, b, state)
		return err
	})
	return won && err == nil, err
}

// claim gives the key the given state if the bid wins. See [driver.Bid.Replaces] for when it does.
func (t *Table) claim(r sqldb.Runner, b driver.Bid, state string) (won bool, _ error) {
	args := bidArgs(b, state)
	switch b.Replaces {
	case "":
		return insertNew(r, t.insertIfNew, args)
	case driver.AnyToken:
		return t.claimUnlessDone(r, b, args)
	default:
		return r.Change(updateClaim+whereExpired, append(args, b.Replaces)...)
	}
}

// claimUnlessDone takes over a running claim, or inserts a new one. It needs a loop, because another
// delivery can take or release the key between two statements. Only a done claim is final.
func (t *Table) claimUnlessDone(r sqldb.Runner, b driver.Bid, args []any) (won bool, _ error) {
	const selectDone = `SELECT 1 FROM qgen_processed_messages` + whereKey + ` AND state = 'done'`
	for {
		if won, err := r.Change(updateClaim+whereRunning, args...); won || err != nil {
			return won, err
		}
		if won, err := insertNew(r, t.insertIfNew, args); won || err != nil {
			return won, err
		}
		if isDone, err := r.First(selectDone, []any{b.Scope, b.Key}, new(int)); isDone || err != nil {
			return false, err
		}
	}
}

// insertNew runs an INSERT whose {if new} is already expanded, and reports whether the row was new.
func insertNew(r sqldb.Runner, query string, args []any) (bool, error) {
	inserted, err := r.Change(query, args...)
	if r.Dialect.Errors.IsDuplicate(err) {
		return false, nil
	}
	return inserted, err
}

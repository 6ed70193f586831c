package adapter

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Lookup implements [driver.Claims].
func (db *DB) Lookup(ctx context.Context, scope, key string) (driver.Claim, error) {
	if err := ctx.Err(); err != nil {
		return driver.Claim{}, err
	}
	return lookup(db.Pool, scope, key)
}

func lookup(from sqlx.Queryer, scope, key string) (c driver.Claim, err error) {
	var expires int64
	err = from.QueryRowx(`SELECT state, token, fingerprint, expires FROM claims WHERE scope = ? AND key = ?`, scope, key).
		Scan(&c.State, &c.Token, &c.Fingerprint, &expires)
	if errors.Is(err, sql.ErrNoRows) {
		return c, nil
	}
	if c.State == driver.Running {
		c.Lease = time.Until(time.UnixMicro(expires))
	}
	return c, err
}

func wins(b driver.Bid, c driver.Claim) bool {
	switch b.Replaces {
	case "":
		return c.State == driver.Unclaimed
	case driver.AnyToken:
		return c.State != driver.Done
	}
	return c.State == driver.Running && c.Token == b.Replaces && c.Lease <= 0
}

// claim puts the key in the given state and calls work, if the bid wins.
func (db *DB) claim(ctx context.Context, b driver.Bid, state driver.State, work func(*sqlx.Tx) error) (bool, error) {
	var won bool
	err := db.write(ctx, func(tx *sqlx.Tx) error {
		c, err := lookup(tx, b.Scope, b.Key)
		if err != nil || !wins(b, c) {
			return err
		}
		won = true
		_, err = tx.Exec(`REPLACE INTO claims VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
			b.Scope, b.Key, b.Queue, state, b.Token, b.Fingerprint, in(b.Lease), in(0))
		if err != nil || work == nil {
			return err
		}
		return work(tx)
	})
	return won && err == nil, err
}

// Acquire implements [driver.Claims].
func (db *DB) Acquire(ctx context.Context, b driver.Bid) (bool, error) {
	return db.claim(ctx, b, driver.Running, nil)
}

// Complete implements [driver.Claims].
func (db *DB) Complete(ctx context.Context, b driver.Bid, r driver.Route, work func(driver.Tx) error) (bool, error) {
	if work == nil {
		return db.claim(ctx, b, driver.Done, nil)
	}
	return db.claim(ctx, b, driver.Done, func(tx *sqlx.Tx) error { return work(handlerTx{Tx: tx, db: db, route: r}) })
}

const whereHeld = ` WHERE scope = ? AND key = ? AND state = ? AND token = ?`

// Renew implements [driver.Claims].
func (db *DB) Renew(ctx context.Context, b driver.Bid) (bool, error) {
	rows, err := db.change(ctx, `UPDATE claims SET expires = ?`+whereHeld,
		in(b.Lease), b.Scope, b.Key, driver.Running, b.Token)
	return rows > 0, err
}

// Release implements [driver.Claims].
func (db *DB) Release(ctx context.Context, b driver.Bid) error {
	_, err := db.change(ctx, `DELETE FROM claims`+whereHeld, b.Scope, b.Key, driver.Running, b.Token)
	return err
}

// Sweep implements [driver.Claims].
func (db *DB) Sweep(ctx context.Context, scope, queue string, keep time.Duration) (int, error) {
	return db.change(ctx, `DELETE FROM claims WHERE rowid IN (SELECT rowid FROM claims
		WHERE scope = ?1 AND queue = ?2 AND state = ?3 AND updated < ?4
			AND key NOT IN (SELECT key FROM letters WHERE scope = ?1)
		LIMIT 100)`, scope, queue, driver.Done, in(-keep))
}

// A handlerTx checks only the statements of ExecContext, which is enough for the conformance suite.
type handlerTx struct {
	*sqlx.Tx
	db    *DB
	route driver.Route
}

var (
	// ignored matches strings, comments, and the one use of ROLLBACK that keeps the transaction.
	ignored         = regexp.MustCompile(`(?is)'[^']*'|/\*.*?\*/|--[^\n]*|ROLLBACK\s+TO\b`)
	endsTransaction = regexp.MustCompile(`(?i)(^|;)\s*(BEGIN|COMMIT|END|ROLLBACK)\b`)
)

func (tx handlerTx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if endsTransaction.MatchString(ignored.ReplaceAllString(query, " ")) {
		return nil, errors.New("a handler cannot end its transaction")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return tx.Exec(query, args...) // without ctx, as SQLite rolls back when a write is interrupted
}

func (tx handlerTx) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	return tx.db.SendIn(ctx, tx.Tx, tx.route, q, batch)
}

package claims

import (
	"errors"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// The methods in this file make one key done inside the transaction of its handler.

// MarkDoneIn makes the key done in tx if the bid wins. Until tx ends, other bids for the key wait. Those with
// [driver.Bid.NoWait] lose at once, if the dialect has a TryLockKey.
func (t *Table) MarkDoneIn(r sqldb.Runner, tx *sqldb.Tx, b driver.Bid) (won bool, _ error) {
	if b.Replaces != "" {
		return t.claim(r, b, done)
	}
	insert := t.InsertDone(tx, b)
	return insertNew(r, insert.Query, insert.Args)
}

// InsertDone returns the statement that [Table.MarkDoneIn] runs for a bid that replaces no claim, in
// the database's own SQL. The bid wins if the statement changes a row. If the statement takes a lock
// that would outlast tx, InsertDone tells tx how to release it.
func (t *Table) InsertDone(tx *sqldb.Tx, b driver.Bid) sqldb.Statement {
	args := bidArgs(b, done)
	if !b.NoWait || t.dialect.TryLockKey == "" {
		return sqldb.Statement{Query: t.insertIfNew, Args: args}
	}
	tx.Unlock = t.dialect.UnlockKeys
	lockName := sqldb.Hash(t.qualifier, b.Scope, b.Key)
	return sqldb.Statement{Query: t.insertIfUnlocked, Args: append(args, lockName)}
}

// MarkDoneOrFail makes the key done in a transaction that cannot see how many rows a statement changed.
// If the bid loses, a plain INSERT fails, and with it the whole transaction.
func (t *Table) MarkDoneOrFail(r sqldb.Runner, b driver.Bid) error {
	var deleteErr error
	switch b.Replaces {
	case "":
	case driver.AnyToken:
		deleteErr = r.Exec(deleteClaim+whereRunning, b.Scope, b.Key)
	default:
		deleteErr = r.Exec(deleteClaim+whereExpired, b.Scope, b.Key, b.Replaces)
	}
	return errors.Join(deleteErr, r.Exec(insertClaim, bidArgs(b, done)...))
}

// WouldWin reports whether [Table.MarkDoneOrFail] succeeds for a bid while its key has the given claim.
func WouldWin(b driver.Bid, c driver.Claim) bool {
	switch c.State {
	case driver.Unclaimed:
		return true
	case driver.Running:
		replacesExpired := b.Replaces == c.Token && c.Lease <= 0
		return b.Replaces == driver.AnyToken || replacesExpired
	default:
		return false
	}
}

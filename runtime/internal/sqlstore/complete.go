package sqlstore

import (
	"context"
	"errors"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// completeWith is Complete for a bid with work, on a database with transactions.
func (s *Store) completeWith(ctx context.Context, b driver.Bid, route driver.Route, work func(driver.Tx) error,
) (won bool, err error) {
	var tx *handlerTx
	var workErr error
	t := s.handlerTransaction(b.Queue)
	protected := s.protect(t)
	beginsWithClaim := s.dialect.BeginWith != nil && b.Replaces == ""
	if beginsWithClaim {
		t.steps.Begin = nil
	}
	err = s.transact(ctx, t, func(r runner) (err error) {
		if won, err = s.claimAsDone(r, t, b, beginsWithClaim); err != nil || !won {
			return err
		}
		s.noteBegin(time.Since(t.began))
		tx = newHandlerTx(s, t.conn.Conn, route)
		tx.guard.protected = protected
		workErr = tx.run(r.ctx, work)
		if tx.guard.needsProtection.Load() {
			workErr = errNeedsProtection
		}
		t.changedSession = tx.guard.changedSession.Load()
		if workErr != nil {
			return final{workErr}
		}
		return nil
	})
	if tx == nil {
		return false, err
	}
	if tx.guard.needsProtection.Load() && !protected {
		s.protectedQueues.Store(b.Queue, true)
		return s.completeAgain(ctx, b, route, work)
	}
	if err == nil {
		tx.ringBells()
		return true, nil
	}
	if workErr == nil && s.dialect.Refused != nil && s.dialect.Refused(err) {
		err = rolledBack(errors.Join(tx.guard.failure, err))
	}
	return false, s.blameOutage(err, tx.guard.outage)
}

// completeAgain is completeWith for work that has been stopped and undone.
func (s *Store) completeAgain(ctx context.Context, b driver.Bid, route driver.Route, work func(driver.Tx) error,
) (bool, error) {
	called := false
	won, err := s.completeWith(ctx, b, route, func(tx driver.Tx) error {
		called = true
		return work(tx)
	})
	if !called {
		return false, errors.Join(driver.ErrUndone, err)
	}
	return won, err
}

// blameOutage marks the error of a handler's transaction if the server was at fault. The outage is
// the first such error of one of its statements, or nil.
func (s *Store) blameOutage(err, outage error) error {
	if s.causeOf(outage) == ReadOnly || s.causeOf(err) == ReadOnly {
		s.dropConnections()
	}
	if outage == nil {
		return err
	}
	return driver.Mark(err, driver.ErrUnavailable)
}

// claimAsDone makes the key done in t if the bid wins, and with begin it also begins t.
func (s *Store) claimAsDone(r runner, t *transaction, b driver.Bid, begin bool) (won bool, _ error) {
	if b.Replaces != "" {
		return r.claim(b, done)
	}
	query, args := s.insertNewClaim, claimArgs(b, done)
	if b.NoWait && s.dialect.TryLockKey != "" {
		t.lockedKey = true
		query, args = s.insertUnlockedClaim, append(args, hashOf(s.dialect.Qualifier, b.Scope, b.Key))
	}
	if begin {
		n, err := s.dialect.BeginWith(r.ctx, t.conn.Conn, query, args)
		return n > 0, err
	}
	won, err := r.change(query, args...)
	if err != nil && s.dialect.Duplicate != nil && s.dialect.Duplicate(err) {
		return false, nil
	}
	return won, err
}

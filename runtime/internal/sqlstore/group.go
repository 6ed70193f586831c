package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
)

const (
	// stride is how many handlers run between two savepoints, for a while after one has failed. A
	// savepoint for each would double the round trips, and on PostgreSQL overflow the 64
	// subtransactions that others can check cheaply.
	stride   = 16
	waryTime = 10 * time.Second
	// groupTime is when a group stops starting handlers. Until it commits, it holds their locks.
	groupTime = 250 * time.Millisecond
)

// CompleteGroup implements [driver.Grouper].
func (s *Store) CompleteGroup(ctx context.Context, bids []driver.Bid, route driver.Route, work func(int, driver.Tx) error) ([]driver.Member, error) {
	g := group{Store: s, bids: bids, members: make([]driver.Member, len(bids)), route: route, work: work}
	if s.dialect.Collects {
		return g.members, errors.ErrUnsupported
	}
	if len(bids) == 0 {
		return nil, nil
	}
	g.transaction = s.handlerTransaction(bids[0].Queue)
	err := s.transact(ctx, g.transaction, func(r runner) error {
		clear(g.members)
		g.conn = g.transaction.conn
		if !s.dialect.KeepsPrepared {
			statements := prepared{g.conn.Conn, map[string]*sql.Stmt{}}
			defer statements.close()
			r.on = statements
		}
		g.execer = r.on
		won, err := r.claimAll(bids, g.members)
		if err != nil {
			return err
		}
		if err := g.run(ctx, won); err != nil {
			return final{err}
		}
		return nil
	})
	for _, tx := range g.senders {
		tx.ringBells()
	}
	return g.members, err
}

// A group is a transaction that holds the claims of its winners, and runs their work.
type group struct {
	*Store
	transaction *transaction
	conn        *sqlx.Conn
	execer      sqlx.ExecerContext
	bids        []driver.Bid
	members     []driver.Member
	route       driver.Route
	work        func(int, driver.Tx) error
	senders     []*handlerTx
	unfit       bool
}

// run returns nil if the transaction may be committed.
func (g *group) run(ctx context.Context, won []int) error {
	var again, sinceSavepoint []int // have succeeded, and were undone; have succeeded
	untried, start, saved := won, time.Now(), false
	goOn := func() bool {
		return ctx.Err() == nil && !g.unfit && (len(untried) == len(won) || time.Since(start) < groupTime)
	}
	for len(again) > 0 || len(untried) > 0 && goOn() {
		if !saved {
			if err := g.exec(ctx, "SAVEPOINT qgen_group"); err != nil {
				return err
			}
			sinceSavepoint, saved = nil, true
		}
		var i int
		repeated := len(again) > 0
		if repeated {
			i, again = again[0], again[1:]
		} else {
			i, untried = untried[0], untried[1:]
		}
		switch undo, err := g.call(ctx, i); {
		case err != nil:
			return err
		case undo:
			g.undoneAt.Store(new(time.Now()))
			if err := g.exec(ctx, "ROLLBACK TO SAVEPOINT qgen_group"); err != nil {
				return err
			}
			again, sinceSavepoint = append(sinceSavepoint, again...), nil
		case g.members[i].Won:
			// Work that has run twice is saved, so that the next failure does not make it three times.
			sinceSavepoint = append(sinceSavepoint, i)
			saved = (!repeated || len(again) > 0) && (len(sinceSavepoint) < stride || !g.wary())
		}
	}
	return g.unclaim(ctx, slices.DeleteFunc(won, func(i int) bool { return g.members[i].Won }))
}

func (s *Store) wary() bool {
	at := s.undoneAt.Load()
	return at != nil && time.Since(*at) < waryTime
}

// call runs one bid's work, and reports whether that has failed and left something to undo.
func (g *group) call(ctx context.Context, i int) (undo bool, _ error) {
	tx := newHandlerTx(g.Store, g.conn.Conn, g.route)
	tx.guard.execer, tx.guard.inGroup = g.execer, true
	err := tx.run(ctx, func(tx driver.Tx) error { return g.work(i, tx) })
	failure := tx.guard.failure
	if tx.guard.changedSession.Load() {
		g.transaction.changedSession = true
	}
	if tx.guard.outage != nil {
		return false, g.blameOutage(tx.guard.outage, tx.guard.outage)
	}
	if tx.guard.transient != nil { // a deadlock, say, which it would not have met alone
		return false, tx.guard.transient
	}
	if tx.guard.unfit.Load() {
		g.members[i], g.unfit = driver.Member{Unfit: true}, true
		return tx.guard.used, nil
	}
	// PostgreSQL would refuse the next handler's statements for an error that this one has ignored.
	if err == nil && failure != nil && g.dialect.Ended == nil && g.exec(ctx, "SELECT 1") != nil {
		err = rolledBack(failure)
	}
	if g.members[i] = (driver.Member{Won: err == nil, Err: err}); len(tx.lanes) > 0 {
		g.senders = append(g.senders, tx)
	}
	return err != nil && tx.guard.used, nil
}

// unclaim deletes the claims of bids whose work is not in the transaction.
func (g *group) unclaim(ctx context.Context, bids []int) error {
	if len(bids) == 0 {
		return nil
	}
	args := []any{g.bids[0].Scope}
	for _, i := range bids {
		args = append(args, g.bids[i].Key)
	}
	return g.exec(ctx, g.dialect.DeleteClaims+" WHERE scope = ? AND idempotency_key IN "+Placeholders(len(bids)), g.dialect.anew(args...)...)
}

func (g *group) exec(ctx context.Context, query string, args ...any) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statementTimeout)
	defer cancel()
	return runner{ctx, g.conn, g.dialect}.exec(query, args...)
}

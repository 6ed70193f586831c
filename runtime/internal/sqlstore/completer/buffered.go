package completer

import (
	"context"
	"errors"
	"slices"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/combine"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/claims"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/handlertx"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/marks"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// Buffered is the [Strategy] for a database with the engine [sqldb.Buffered]. Nothing is locked while a
// handler runs, so duplicates can run at the same time. Each one's transaction ends in a plain INSERT of the
// claim, which makes the whole transaction fail for all but the first. In the same way, the transaction of a version
// that has become stale meanwhile fails at its mark. It has no groups, and its completer is a [Combiner].
type Buffered struct {
	Handler handlertx.Dialect
	// WaitUntilIdle is as in [combine.Caller].
	WaitUntilIdle func()
}

// New implements [Strategy].
func (b Buffered) New(deps Deps) Completer {
	c := &buffered{db: deps.DB, claims: deps.Claims, marks: deps.Marks, handlers: deps.newRunner(b.Handler)}
	c.lookups = &combine.Caller[driver.Bid, claims.Found]{Call: c.lookUpAll, WaitUntilIdle: b.WaitUntilIdle}
	c.acquires = &combine.Caller[driver.Bid, bool]{
		Call:          c.claims.AcquireAll,
		WaitUntilIdle: b.WaitUntilIdle,
		MaxRequests:   claims.MaxAcquired,
	}
	return c
}

type buffered struct {
	db       *sqldb.DB
	claims   *claims.Table
	marks    *marks.Table
	handlers *handlertx.Runner
	lookups  *combine.Caller[driver.Bid, claims.Found]
	acquires *combine.Caller[driver.Bid, bool]
}

func (c *buffered) Complete(
	ctx context.Context, b driver.Bid, route driver.Route, work func(driver.Tx) error,
) (bool, error) {
	return c.complete(ctx, b, route, work, func() {})
}

// complete reads the bid's claim and mark, and calls commit if the bid would win. The argument onQueued is as in
// [driver.Lookahead].
func (c *buffered) complete(
	ctx context.Context, b driver.Bid, route driver.Route, work func(driver.Tx) error, onQueued func(),
) (bool, error) {
	found, err := c.lookups.Do(ctx, b)
	if err != nil {
		return false, err
	}
	if wins, err := wouldWin(b, found); !wins {
		return false, err
	}
	return c.commit(ctx, b, route, work, onQueued)
}

// wouldWin reports whether a bid can be committed while the tables hold what was found. For a bid that cannot only
// because it is stale, it returns [driver.ErrStale].
func wouldWin(b driver.Bid, found claims.Found) (bool, error) {
	switch {
	case !claims.WouldWin(b, found.Claim):
		return false, nil
	case b.Version < found.Mark:
		return false, driver.ErrStale
	default:
		return true, nil
	}
}

func (c *buffered) lookUpAll(ctx context.Context, bids []driver.Bid) ([]claims.Found, error) {
	mark := "NULL"
	if slices.ContainsFunc(bids, func(b driver.Bid) bool { return b.Entity != "" }) {
		mark = marks.VersionOf(claims.BidScope, claims.BidQueue, claims.BidEntity)
	}
	return c.claims.LookUpAll(ctx, bids, mark)
}

// commit calls work, and commits it with the claim. The database may get it in one batch with other transactions.
func (c *buffered) commit(
	ctx context.Context, b driver.Bid, route driver.Route, work func(driver.Tx) error, onQueued func(),
) (bool, error) {
	tx := c.db.HandlerTx(b.Queue)
	workSucceeded, err := c.transact(ctx, &tx, []driver.Bid{b}, route, func(handlerTx driver.Tx) error {
		if err := work(handlerTx); err != nil {
			return err
		}
		// Lower versions go first, because one that followed a higher version of its entity would fail the batch.
		return tx.CombineCommit(b.Version, onQueued)
	})
	if err != nil && workSucceeded {
		return false, c.explainFailedCommit(ctx, b, err)
	}
	return err == nil, err
}

// transact calls work in tx, and commits it with the claims and marks of bids. It fails unless all of them win.
func (c *buffered) transact(
	ctx context.Context, tx *sqldb.Tx, bids []driver.Bid, route driver.Route, work func(driver.Tx) error,
) (workSucceeded bool, _ error) {
	err := c.db.RunTx(ctx, tx, func(r sqldb.Runner) error {
		if _, err := c.handlers.Run(ctx, handlertx.Options{Conn: tx.Conn(), Route: route}, work); err != nil {
			return sqldb.NoRetry(err)
		}
		workSucceeded = true
		// The claims come last, because the handler could not read anything after a write.
		r.Context = context.WithoutCancel(ctx)
		for _, b := range bids {
			if err := c.markDoneOrFail(r, b); err != nil {
				return err
			}
		}
		return nil
	})
	return workSucceeded, err
}

func (c *buffered) markDoneOrFail(r sqldb.Runner, b driver.Bid) error {
	if err := c.claims.MarkDoneOrFail(r, b); err != nil || b.Entity == "" {
		return err
	}
	return c.marks.RaiseOrFail(r, b)
}

// explainFailedCommit finds out from the claim and the mark why a commit has failed, as the text of commitErr is no
// contract. It returns nil if the key is taken, whether by a duplicate or by this very transaction.
func (c *buffered) explainFailedCommit(ctx context.Context, b driver.Bid, commitErr error) error {
	ctx, cancel := sqldb.Detach(ctx)
	defer cancel()
	found, err := c.lookups.Do(ctx, b)
	if err != nil {
		return commitErr // The outcome is unknown.
	}
	if wins, err := wouldWin(b, found); !wins {
		return err
	}
	return handlertx.RolledBack(commitErr)
}

func (c *buffered) CompleteGroup(
	_ context.Context, bids []driver.Bid, _ driver.Route, _ func(int, driver.Tx) error,
) ([]driver.Member, error) {
	return make([]driver.Member, len(bids)), errors.ErrUnsupported
}

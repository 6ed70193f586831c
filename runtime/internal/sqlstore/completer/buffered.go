package completer

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/claims"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/handlertx"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/marks"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// Buffered is the [Strategy] for a database with the engine [sqldb.Buffered]. Nothing is locked while a
// handler runs, so duplicates can run at the same time. Each one's batch ends in a plain INSERT of the
// claim, which makes the whole batch fail for all but the first. In the same way, the batch of a version
// that has become stale meanwhile fails at its mark. It has no groups.
type Buffered struct {
	Handler handlertx.Dialect
}

// New implements [Strategy].
func (b Buffered) New(deps Deps) Completer {
	return &buffered{db: deps.DB, claims: deps.Claims, marks: deps.Marks, handlers: deps.newRunner(b.Handler)}
}

type buffered struct {
	db       *sqldb.DB
	claims   *claims.Table
	marks    *marks.Table
	handlers *handlertx.Runner
}

func (c *buffered) Complete(
	ctx context.Context, b driver.Bid, route driver.Route, work func(driver.Tx) error,
) (bool, error) {
	claim, err := c.claims.Lookup(ctx, b.Scope, b.Key)
	if err != nil || !claims.WouldWin(b, claim) {
		return false, err
	}
	if err := c.refuseStale(ctx, b); err != nil {
		return false, err
	}

	workSucceeded := false
	tx := c.db.HandlerTx(b.Queue)
	err = c.db.RunTx(ctx, &tx, func(r sqldb.Runner) error {
		if _, err := c.handlers.Run(ctx, handlertx.Options{Conn: tx.Conn(), Route: route}, work); err != nil {
			return sqldb.NoRetry(err)
		}
		workSucceeded = true
		// The claim comes last, because the handler could not read anything after a write.
		r.Context = context.WithoutCancel(ctx)
		if err := c.claims.MarkDoneOrFail(r, b); err != nil || b.Entity == "" {
			return err
		}
		return c.marks.RaiseOrFail(r, b)
	})
	if err != nil && workSucceeded {
		return false, c.explainFailedBatch(ctx, b, err)
	}
	return err == nil, err
}

// refuseStale returns [driver.ErrStale] if the bid is stale by now.
func (c *buffered) refuseStale(ctx context.Context, b driver.Bid) error {
	if b.Entity == "" {
		return nil
	}
	stale, err := c.marks.IsStale(ctx, b)
	if stale {
		return driver.ErrStale
	}
	return err
}

// explainFailedBatch finds out from the claim and the mark why a batch has failed, as the text of batchErr is no
// contract. It returns nil if the key is taken, whether by a duplicate or by this very batch.
func (c *buffered) explainFailedBatch(ctx context.Context, b driver.Bid, batchErr error) error {
	ctx, cancel := sqldb.Detach(ctx)
	defer cancel()
	claim, err := c.claims.Lookup(ctx, b.Scope, b.Key)
	switch {
	case err != nil:
		return batchErr // The outcome is unknown.
	case !claims.WouldWin(b, claim):
		return nil
	case errors.Is(c.refuseStale(ctx, b), driver.ErrStale):
		return driver.ErrStale
	default:
		return handlertx.RolledBack(batchErr)
	}
}

func (c *buffered) CompleteGroup(
	_ context.Context, bids []driver.Bid, _ driver.Route, _ func(int, driver.Tx) error,
) ([]driver.Member, error) {
	return make([]driver.Member, len(bids)), errors.ErrUnsupported
}

// CompleteBatch implements [driver.Batcher]. It leaves all bids untried.
func (c *buffered) CompleteBatch(
	_ context.Context, bids []driver.Bid, _ driver.Route, _ func([]int, driver.Tx) error,
) ([]driver.Member, error) {
	return make([]driver.Member, len(bids)), errors.ErrUnsupported
}

package completer

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/claims"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/handlertx"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// Buffered is the [Strategy] for a database with the engine [sqldb.Buffered]. Nothing is locked while a
// handler runs, so duplicates can run at the same time. Each one's batch ends in a plain INSERT of the
// claim, which makes the whole batch fail for all but the first. It has no groups.
type Buffered struct {
	Handler handlertx.Dialect
}

// New implements [Strategy].
func (b Buffered) New(deps Deps) Completer {
	return &buffered{db: deps.DB, claims: deps.Claims, handlers: deps.newRunner(b.Handler)}
}

type buffered struct {
	db       *sqldb.DB
	claims   *claims.Table
	handlers *handlertx.Runner
}

func (c *buffered) Complete(
	ctx context.Context, b driver.Bid, route driver.Route, work func(driver.Tx) error,
) (bool, error) {
	claim, err := c.claims.Lookup(ctx, b.Scope, b.Key)
	if err != nil || !claims.WouldWin(b, claim) {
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
		return c.claims.MarkDoneOrFail(r, b)
	})
	if err != nil && workSucceeded {
		return false, c.explainFailedBatch(ctx, b, err)
	}
	return err == nil, err
}

// explainFailedBatch finds out from the claim why a batch has failed, as the text of batchErr is no
// contract. It returns nil if the key is taken, whether by a duplicate or by this very batch.
func (c *buffered) explainFailedBatch(ctx context.Context, b driver.Bid, batchErr error) error {
	ctx, cancel := sqldb.Detach(ctx)
	defer cancel()
	claim, err := c.claims.Lookup(ctx, b.Scope, b.Key)
	switch {
	case err != nil:
		return batchErr // The outcome is unknown.
	case claims.WouldWin(b, claim):
		return handlertx.RolledBack(batchErr)
	default:
		return nil
	}
}

func (c *buffered) CompleteGroup(
	_ context.Context, bids []driver.Bid, _ driver.Route, _ func(int, driver.Tx) error,
) ([]driver.Member, error) {
	return make([]driver.Member, len(bids)), errors.ErrUnsupported
}

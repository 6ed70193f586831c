package completer

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/handlertx"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/marks"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

const (
	// maxGroupTime is when a group stops starting handlers. Until it commits, it holds all their locks.
	maxGroupTime = 250 * time.Millisecond

	// A group normally has one savepoint, before its first handler. For carefulTime after a handler has
	// failed, groups take one after every savepointEvery handlers. A savepoint for each handler would
	// double the round trips, and on PostgreSQL overflow the 64 subtransactions that others can check cheaply.
	savepointEvery = 16
	carefulTime    = 10 * time.Second
)

// A group is one transaction that claims the keys of many bids, and runs their work one after another.
type group struct {
	completer *interactive
	bids      []driver.Bid
	route     driver.Route
	work      func(bid int, tx driver.Tx) error

	tx      sqldb.Tx
	execer  sqldb.Conn      // runs the handlers' statements on the connection of tx
	members []driver.Member // the result for each bid
	marks   *marks.Group    // nil unless the bids have entities
	lanes   []string        // the lanes that handlers have sent to
	stopped bool            // whether a handler has needed its own transaction, so that no new one starts
}

// CompleteGroup implements [driver.Grouper].
func (c *interactive) CompleteGroup(
	ctx context.Context, bids []driver.Bid, route driver.Route, work func(int, driver.Tx) error,
) ([]driver.Member, error) {
	if len(bids) == 0 {
		return nil, nil
	}
	g := &group{
		completer: c,
		bids:      bids,
		route:     route,
		work:      work,
		tx:        c.db.HandlerTx(bids[0].Queue),
		members:   make([]driver.Member, len(bids)),
	}
	err := c.db.RunTx(ctx, &g.tx, func(r sqldb.Runner) error { return g.claimAndWork(ctx, r) })
	c.messages.Notify(g.lanes...)
	return g.members, err
}

// claimAndWork is the body of the transaction. It is repeated after a transient error of the claims or the
// marks, but never once any work has been called. The group starts no new work after ctx has ended.
func (g *group) claimAndWork(ctx context.Context, r sqldb.Runner) error {
	clear(g.members)
	if wrap := g.completer.config.WrapGroupConn; wrap != nil {
		conn := wrap(g.tx.Conn())
		defer conn.Release()
		r.Conn = conn
	}
	g.execer = r.Conn

	claimed, err := g.completer.claims.MarkAllDoneIn(r, g.bids, g.members)
	if err != nil {
		return err
	}
	admitted, err := g.lockMarks(r, claimed)
	if err != nil {
		return err
	}
	if err := g.runAll(ctx, admitted); err != nil {
		return sqldb.NoRetry(err)
	}
	if err := g.releaseUnfinished(ctx, claimed); err != nil {
		return sqldb.NoRetry(err)
	}
	if err := g.raiseMarks(ctx); err != nil {
		return sqldb.NoRetry(err)
	}
	return nil
}

// lockMarks locks the marks of the claimed bids, if they have entities. It returns the bids whose work may run.
func (g *group) lockMarks(r sqldb.Runner, claimed []int) (admitted []int, err error) {
	g.marks = nil
	if len(claimed) == 0 || g.bids[0].Entity == "" {
		return claimed, nil
	}
	g.marks, err = g.completer.marks.LockIn(r, g.bids, claimed)
	if err != nil {
		return nil, err
	}
	return g.marks.Admit(g.bids, claimed, g.members), nil
}

// raiseMarks raises the marks that lockMarks has locked, even if ctx has ended.
func (g *group) raiseMarks(ctx context.Context) error {
	if g.marks == nil {
		return nil
	}
	ctx, cancel := sqldb.Detach(ctx)
	defer cancel()
	return g.marks.RaiseIn(g.runner(ctx), g.bids, g.members)
}

// runAll runs the work of the claimed bids. When one fails, it goes back to the last savepoint, and
// repeats the work that this has undone.
func (g *group) runAll(ctx context.Context, claimed []int) error {
	start := time.Now()
	plan := groupPlan{untried: claimed, needsSavepoint: true}
	for {
		isFirst := len(plan.untried) == len(claimed)
		mayStartNew := ctx.Err() == nil && !g.stopped && (isFirst || time.Since(start) < maxGroupTime)
		bid, ok := plan.next(mayStartNew)
		if !ok {
			return nil
		}

		if plan.needsSavepoint {
			if err := g.exec(ctx, "SAVEPOINT qgen_group"); err != nil {
				return err
			}
			plan.saved()
		}
		mustUndo, err := g.runOne(ctx, bid)
		if err != nil {
			return err
		}

		switch {
		case mustUndo:
			g.completer.lastUndo.Store(new(time.Now()))
			if err := g.exec(ctx, "ROLLBACK TO SAVEPOINT qgen_group"); err != nil {
				return err
			}
			plan.rolledBack()
		case g.members[bid].Won:
			plan.succeeded(bid, g.completer.hasUndoneRecently())
		}
	}
}

func (c *interactive) hasUndoneRecently() bool {
	last := c.lastUndo.Load()
	return last != nil && time.Since(*last) < carefulTime
}

// runOne runs the work of one bid, and sets its member. It reports whether the work has failed and may
// have left something to undo. An error ends the whole group.
func (g *group) runOne(ctx context.Context, bid int) (mustUndo bool, _ error) {
	c := g.completer
	options := handlertx.Options{
		Conn:         g.tx.Conn(),
		Execer:       g.execer,
		Route:        g.route,
		InGroup:      true,
		CommitPolicy: c.plainCommitPolicy(),
	}
	result, err := c.handlers.Run(ctx, options, func(tx driver.Tx) error { return g.work(bid, tx) })
	if result.ChangedSession {
		g.tx.ChangedSession = true
	}

	switch {
	case result.Outage != nil:
		return false, c.markOutage(result.Outage, result.Outage)
	case result.Transient != nil:
		// The group is to blame for an error such as a deadlock, which the handler might not meet alone.
		return false, result.Transient
	case result.NeedsOwnTx:
		g.members[bid] = driver.Member{Unfit: true}
		g.stopped = true
		return result.Used, nil
	}

	if err == nil && result.FirstError != nil && g.refusesStatements(ctx) {
		err = handlertx.RolledBack(result.FirstError)
	}
	g.members[bid] = driver.Member{Won: err == nil, Err: err}
	g.lanes = append(g.lanes, result.Lanes...)
	return err != nil && result.Used, nil
}

// refusesStatements reports whether an error that a handler has ignored has left the transaction
// unusable. PostgreSQL would then refuse the next handler's statements.
func (g *group) refusesStatements(ctx context.Context) bool {
	if g.completer.config.Handler.HasEnded != nil {
		return false // Package handlertx has asked the database already.
	}
	return g.exec(ctx, "SELECT 1") != nil
}

// releaseUnfinished deletes the claims of the bids that are stale, or whose work has failed or has not been tried.
func (g *group) releaseUnfinished(ctx context.Context, claimed []int) error {
	var keys []string
	for _, bid := range claimed {
		if !g.members[bid].Won {
			keys = append(keys, g.bids[bid].Key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	ctx, cancel := sqldb.Detach(ctx)
	defer cancel()
	return g.completer.claims.DeleteAllIn(g.runner(ctx), g.bids[0].Scope, keys)
}

// exec runs a statement of the group's own, even if ctx has ended.
func (g *group) exec(ctx context.Context, statement string) error {
	ctx, cancel := sqldb.Detach(ctx)
	defer cancel()
	return g.runner(ctx).Exec(statement)
}

func (g *group) runner(ctx context.Context) sqldb.Runner {
	return sqldb.Runner{Context: ctx, Conn: g.tx.Conn(), Dialect: g.completer.db.Dialect()}
}

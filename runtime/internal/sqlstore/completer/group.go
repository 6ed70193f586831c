package completer

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// maxGroupTime is when a group stops starting handlers. Until it commits, it holds all their locks.
const maxGroupTime = 250 * time.Millisecond

// A group normally has one savepoint, before its first handler. For carefulTime after a handler has
// failed, groups take one after every savepointEvery handlers. A savepoint for each handler would
// double the round trips, and on PostgreSQL overflow the 64 subtransactions that others can check cheaply.
const (
	savepointEvery = 16
	carefulTime    = 10 * time.Second
)

// A group runs the work of many bids one after another in one transaction.
type group struct {
	shared  *sharedTx
	work    func(bid int, tx driver.Tx) error
	stopped bool // whether a handler has needed its own transaction, so that no new one starts
}

// CompleteGroup implements [driver.Grouper].
func (c *interactive) CompleteGroup(
	ctx context.Context, bids []driver.Bid, route driver.Route, work func(int, driver.Tx) error,
) ([]driver.Member, error) {
	if len(bids) == 0 {
		return nil, nil
	}
	g := &group{shared: c.newSharedTx(bids, route), work: work}
	err := g.shared.run(ctx, func(admitted []int) error { return g.runAll(ctx, admitted) })
	return g.shared.members, err
}

// runAll runs the work of the admitted bids. When one fails, it goes back to the last savepoint, and
// repeats the work that this has undone. It starts no new work after ctx has ended.
func (g *group) runAll(ctx context.Context, admitted []int) error {
	c := g.shared.completer
	start := time.Now()
	plan := groupPlan{untried: admitted, needsSavepoint: true}
	for {
		isFirst := len(plan.untried) == len(admitted)
		mayStartNew := ctx.Err() == nil && !g.stopped && (isFirst || time.Since(start) < maxGroupTime)
		bid, ok := plan.next(mayStartNew)
		if !ok {
			return g.shared.recordWinners(ctx)
		}

		if plan.needsSavepoint {
			if err := g.shared.savepoint(ctx); err != nil {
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
			c.lastUndo.Store(new(time.Now()))
			if err := g.shared.rollBackToSavepoint(ctx); err != nil {
				return err
			}
			plan.rolledBack()
		case g.shared.members[bid].Won:
			plan.succeeded(bid, c.hasUndoneRecently())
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
	end, err := g.shared.call(ctx, besideOthers, func(tx driver.Tx) error { return g.work(bid, tx) })
	if err != nil {
		return false, err
	}
	if end.NeedsOwnTx {
		g.shared.members[bid] = driver.Member{Unfit: true}
		g.stopped = true
		return end.Used, nil
	}
	g.shared.members[bid] = driver.Member{Won: end.err == nil, Err: end.err}
	return end.err != nil && end.Used, nil
}

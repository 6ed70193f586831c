package completer

import (
	"context"
	"errors"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/handlertx"
)

// maxParts is how many calls of one batch may succeed. Each takes a savepoint, and other transactions can check
// only 64 subtransactions of PostgreSQL cheaply.
const maxParts = 60

// maxSearchTime is when a batch stops making smaller calls. Until it commits it holds all their locks, but the keys
// that it leaves untried must be claimed again.
const maxSearchTime = time.Second

// errAbandon rolls back a batch whose transaction must not be used for a further call.
var errAbandon = errors.New("the batch is left untried")

// A batch gives all bids that have won to one call of work. If that fails, it looks for the bids that are to blame
// with smaller calls in the same transaction, so that the keys are claimed only once.
type batch struct {
	shared *sharedTx
	work   func(bids []int, tx driver.Tx) error
}

// CompleteBatch implements [driver.Batcher].
func (c *interactive) CompleteBatch(
	ctx context.Context, bids []driver.Bid, route driver.Route, work func([]int, driver.Tx) error,
) ([]driver.Member, error) {
	if len(bids) == 0 {
		return nil, nil
	}
	b := &batch{shared: c.newSharedTx(bids, route), work: work}
	if steps, protected := c.protectedSteps(bids[0].Queue); protected {
		b.shared.tx.Steps = steps
		b.shared.commitPolicy = handlertx.Allow
	}

	err := b.shared.run(ctx, func(admitted []int) error { return b.runWhole(ctx, admitted) })
	if errors.Is(err, errAbandon) {
		return make([]driver.Member, len(bids)), nil
	}
	return b.shared.members, err
}

// runWhole calls work for all admitted bids, and then for smaller parts if it fails.
func (b *batch) runWhole(ctx context.Context, admitted []int) error {
	if len(admitted) == 0 || ctx.Err() != nil {
		return b.shared.recordWinners(ctx)
	}
	if err := b.shared.savepoint(ctx); err != nil {
		return err
	}
	// Record the success in advance. The work may change the session, such as its search path, so no statement of
	// the store's own may follow it.
	b.setWon(admitted, true)
	if err := b.shared.recordWinners(ctx); err != nil {
		return err
	}

	end, err := b.call(ctx, alone, admitted)
	switch {
	case err != nil:
		return err
	case end.NeedsProtection:
		b.shared.completer.config.Protector.Require(b.shared.bids[0].Queue)
		return errAbandon
	case end.err == nil:
		return nil
	case end.CannotShare:
		return errAbandon // A rollback to the savepoint may not undo all that the call has done.
	}

	b.setWon(admitted, false)
	plan := &batchPlan{untried: admitted}
	if err := b.undo(ctx, plan, admitted, end.err); err != nil {
		return err
	}
	if err := b.runParts(ctx, plan); err != nil {
		return err
	}
	return b.shared.recordWinners(ctx)
}

// runParts calls work for the parts that the plan chooses. It starts none after ctx has ended.
func (b *batch) runParts(ctx context.Context, plan *batchPlan) error {
	start := time.Now()
	for succeeded := 0; succeeded < maxParts && ctx.Err() == nil && time.Since(start) < maxSearchTime; {
		part := plan.next()
		if len(part) == 0 {
			return nil
		}
		end, err := b.call(ctx, besideOthers, part)
		switch {
		case err != nil:
			return err
		case end.NeedsOwnTx:
			return b.shared.rollBackToSavepoint(ctx)
		case end.err != nil:
			err = b.undo(ctx, plan, part, end.err)
		default:
			succeeded++
			err = b.keep(ctx, plan, part)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) call(ctx context.Context, how sharing, part []int) (callEnd, error) {
	return b.shared.call(ctx, how, func(tx driver.Tx) error { return b.work(part, tx) })
}

// keep records that the call for a part has succeeded, and keeps later failures from undoing it.
func (b *batch) keep(ctx context.Context, plan *batchPlan, part []int) error {
	b.setWon(part, true)
	plan.succeeded(part)
	return b.shared.savepoint(ctx)
}

// undo records that the call for a part has failed, and undoes its writes.
func (b *batch) undo(ctx context.Context, plan *batchPlan, part []int, failure error) error {
	if len(part) == 1 {
		b.shared.members[part[0]].Err = failure
	}
	plan.failed(part)
	return b.shared.rollBackToSavepoint(ctx)
}

func (b *batch) setWon(part []int, won bool) {
	for _, bid := range part {
		b.shared.members[bid].Won = won
	}
}

package drivertest_test

import (
	"context"
	"errors"
	"slices"

	"github.com/qgen-go/qgen/runtime/driver"
)

const failedCalls = "batcher/failed calls are undone"

var batcherFaults = contract{
	"A Batcher is a [Store] that can give the keys of many messages to one call of a handler.": {
		{"refuses every batch", "batch/duplicates stay out", "messages in the first call",
			editBatch(func(b *batchArgs) { b.ctx = endedContext() })},
	},
	"calls work once with the indexes of all bids that win": {
		{"ignores the route", failedCalls, "no message came",
			editBatch(func(b *batchArgs) { b.route = driver.Route{} })},
		{"leaves a winner out of the call", failedCalls, "the orders of the first call",
			editBatchWork(func(w batchWork, part []int, tx driver.Tx) error { return w(part[len(part)/2:], tx) })},
	},
	"in rising order": {
		{"reverses the indexes", "batcher/batches race", "without rising indexes",
			editBatchWork(func(w batchWork, part []int, tx driver.Tx) error {
				reversed := slices.Clone(part)
				slices.Reverse(reversed)
				return w(reversed, tx)
			})},
	},
	"That call may run any statement that the work of [Claims.Complete] may.": {
		{"ignores a rollback to a savepoint", "batcher/a call may set", "the effects",
			editBatchWork(func(w batchWork, part []int, tx driver.Tx) error {
				broken := newBrokenTx(tx)
				broken.accept("ROLLBACK TO SAVEPOINT sp")
				return w(part, broken)
			})},
	},
	"If a call fails, the store must undo its writes.": {
		{"commits a call that failed", failedCalls, "the member for order 0",
			editBatchWork(func(w batchWork, part []int, tx driver.Tx) error {
				_ = w(part, tx)
				return nil
			})},
	},
	"It must set [Member.Err] only from a call for that one bid.": {
		{"blames each bid of a call", failedCalls, "the member for order 1", func(a *adapter) {
			a.completeBatch = func(c ctx, bids []driver.Bid, r driver.Route, w batchWork) ([]driver.Member, error) {
				blamed := map[int]error{}
				members, err := a.db.CompleteBatch(c, bids, r, func(part []int, tx driver.Tx) error {
					err := w(part, tx)
					for _, i := range part {
						blamed[i] = errors.Join(blamed[i], err)
					}
					return err
				})
				for i, failure := range blamed {
					if failure != nil && members[i].Err == nil {
						members[i] = driver.Member{Err: failure}
					}
				}
				return members, err
			}
		}},
	},
	"It must leave the key of each bid unclaimed, unless a call for that bid has succeeded.": {
		{"keeps the claim of a bid that failed", failedCalls, `the key of order "0"`,
			withTrigger("BEFORE DELETE ON qgen_processed_messages BEGIN SELECT RAISE(IGNORE); END")},
	},
	"Once ctx has ended, it must make no further call.": {
		{"goes on after the context has ended", "batcher/no call follows", "the number of calls",
			editBatch(func(b *batchArgs) { b.ctx = context.WithoutCancel(b.ctx) })},
	},
	"[Grouper.CompleteGroup] and [Batcher.CompleteBatch] must do the same": {
		{"ignores the versions", "batcher/a batch counts only", "the member of the stale bid",
			editBatch(func(b *batchArgs) { b.bids = edited(b.bids, func(bid *driver.Bid) { bid.Entity = "" }) })},
	},
}

type batchWork = func([]int, driver.Tx) error

func (a *adapter) CompleteBatch(c ctx, bids []driver.Bid, r driver.Route, w batchWork) ([]driver.Member, error) {
	return a.completeBatch(c, bids, r, w)
}

// batchArgs are the arguments of CompleteBatch.
type batchArgs struct {
	ctx   ctx
	bids  []driver.Bid
	route driver.Route
	work  batchWork
}

func editBatch(edit func(*batchArgs)) func(*adapter) {
	return func(a *adapter) {
		a.completeBatch = func(c ctx, bids []driver.Bid, r driver.Route, w batchWork) ([]driver.Member, error) {
			b := batchArgs{c, bids, r, w}
			edit(&b)
			return a.db.CompleteBatch(b.ctx, b.bids, b.route, b.work)
		}
	}
}

// editBatchWork returns a fault that has call make each call of work.
func editBatchWork(call func(w batchWork, part []int, tx driver.Tx) error) func(*adapter) {
	return editBatch(func(b *batchArgs) {
		inner := b.work
		b.work = func(part []int, tx driver.Tx) error { return call(inner, part, tx) }
	})
}

func endedContext() ctx {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	return ended
}

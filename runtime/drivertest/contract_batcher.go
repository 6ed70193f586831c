package drivertest

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/qgen-go/qgen/runtime/driver"
)

// batcherTests check the contract of [driver.Batcher].
var batcherTests = testGroup{
	"failed calls are undone, and only a bid that fails alone is blamed": failedCallsAreUndone,

	"a call may set a savepoint, and may ignore an error": func(f *fixture) {
		store := f.batcher()
		withStatement := func(statement string, result error, orders ...string) []driver.Member {
			return f.completeInParts(store, f.bids(orders), func(part []int, tx driver.Tx) error {
				err := insertEffects(f.ctx, tx, pick(orders, part))
				_, _ = tx.ExecContext(f.ctx, statement)
				return errors.Join(err, result)
			})
		}

		members := must(store.CompleteBatch(f.ctx, f.bids([]string{"a", "b"}), driver.Route{},
			func(_ []int, tx driver.Tx) error {
				_, setErr := tx.ExecContext(f.ctx, "SAVEPOINT sp")
				undoneErr := insertEffect(f.ctx, tx, "undone")
				_, rollbackErr := tx.ExecContext(f.ctx, "ROLLBACK TO SAVEPOINT sp")
				return errors.Join(setErr, undoneErr, rollbackErr, insertEffects(f.ctx, tx, []string{"a", "b"}))
			}))(f)
		f.equal("the members of a call with a savepoint", members, []driver.Member{{Won: true}, {Won: true}})

		withStatement("SAVEPOINT sp", errInjected, "c", "d")
		f.wantState("c", driver.Unclaimed)
		f.wantEffects("a", "b")

		// On some databases, such as PostgreSQL, a failed statement aborts the work even if the error is ignored.
		want := []string{"a", "b"}
		orders := []string{"e", "f"}
		for i, m := range withStatement("INSERT INTO nowhere VALUES (1)", nil, orders...) {
			f.equal("whether a key is done after an ignored error", f.lookup(orders[i]).State == driver.Done, m.Won)
			if m.Won {
				want = append(want, orders[i])
			}
		}
		f.wantEffects(want...)
	},

	"no call follows the end of the context": func(f *fixture) {
		store := f.batcher()
		ctx, cancel := context.WithCancel(f.ctx)
		calls := 0
		members, _ := store.CompleteBatch(ctx, f.bids(numbered(4)), driver.Route{}, func(_ []int, tx driver.Tx) error {
			calls++
			cancel()
			return errors.Join(insertEffect(f.ctx, tx, "undone"), errInjected)
		})
		f.equal("the number of calls", calls, 1)
		f.equal("the members", members, make([]driver.Member, 4))
		f.wantState("0", driver.Unclaimed)
		f.wantEffects()

		members, _ = store.CompleteBatch(ctx, f.bids(numbered(2)), driver.Route{}, func([]int, driver.Tx) error {
			f.t.Error("work was called after the context had ended")
			return nil
		})
		f.equal("the number of members, with an error or without", len(members), 2)
	},

	"batches race for keys in any order": func(f *fixture) {
		store := f.batcher()
		f.countWinners(6, func(racer int) (bool, error) {
			orders := numbered(60)[racer*4:]
			if racer%2 == 1 {
				slices.Reverse(orders)
			}
			f.completeInParts(store, f.bids(orders), func(part []int, tx driver.Tx) error {
				return insertEffects(f.ctx, tx, pick(orders, part))
			})
			return true, nil
		})
		f.wantEffects(numbered(60)...)
	},

	"a batch counts only the versions that it commits": func(f *fixture) {
		store := f.batcher()
		needMarks(f)
		f.wantCompleted(f.versionBid("before", "a", 5))
		orders := []string{"a4", "b7", "c9", "d2"}
		bids := []driver.Bid{
			f.versionBid("a4", "a", 4), f.versionBid("b7", "b", 7),
			f.versionBid("c9", "c", 9), f.versionBid("d2", "d", 2),
		}
		members := f.completeInParts(store, bids, func(part []int, tx driver.Tx) error {
			err := insertEffects(f.ctx, tx, pick(orders, part))
			if slices.Contains(pick(orders, part), "c9") {
				return errInjected
			}
			return err
		})

		f.equal("the member of the stale bid", members[0], driver.Member{Stale: true})
		f.wantState("a4", driver.Unclaimed)
		f.wantEffects("before", "b7", "d2")
		f.wantStale(f.versionBid("b6", "b", 6))
		f.wantCompleted(f.versionBid("c1", "c", 1))
	},
}

func failedCallsAreUndone(f *fixture) {
	store := f.batcher()
	orders := numbered(24)

	// Two bids lose to earlier claims, and each call with one of four others fails.
	f.markDone(f.bid("3", "earlier"))
	f.acquire("4")
	claimed := map[int]driver.State{3: driver.Done, 4: driver.Running}
	fails := func(i int) bool { return slices.Contains([]int{0, 11, 12, 23}, i) }

	var firstCall []int
	members := f.completeInParts(store, f.bids(orders), func(part []int, tx driver.Tx) error {
		if firstCall == nil {
			firstCall = slices.Clone(part)
		}
		writeErr := insertEffects(f.ctx, tx, pick(orders, part))
		sendErr := tx.Send(f.ctx, f.driverQueue(), outgoing(pick(orders, part)...))
		if slices.ContainsFunc(part, fails) {
			return errInjected
		}
		return errors.Join(writeErr, sendErr)
	})
	f.equal("the orders of the first call", pick(orders, firstCall), slices.Concat(orders[:3], orders[5:]))

	var won []string
	for i, m := range members {
		var want driver.Member
		wantState, isClaimed := claimed[i]
		switch {
		case isClaimed:
			f.equal("the state that a loser saw", m.Claim.State, wantState)
			want = driver.Member{Lost: true, Claim: m.Claim}
		case fails(i):
			want = driver.Member{Err: errInjected}
			wantState = driver.Unclaimed
		default:
			want = driver.Member{Won: true}
			wantState = driver.Done
			won = append(won, orders[i])
		}
		f.equal("the member for order "+orders[i], m, want)
		f.wantState(orders[i], wantState)
	}
	f.wantEffects(won...)
	f.equal("the fingerprint of a member", f.lookup("1").Fingerprint, f.bid("1", "").Fingerprint)

	// Only the sends of the calls that succeeded are in the outbox.
	f.outbox = true
	outbox := f.subscribe(maxWait)
	f.receive(outbox, won...)
	f.wantNothingDue(outbox)
}

// batcher returns the store as a [driver.Batcher], or skips the test.
func (f *fixture) batcher() driver.Batcher {
	f.t.Helper()
	return optional[driver.Batcher](f, "the store", f.store)
}

// pick returns the elements of list that have the given indexes.
func pick[T any](list []T, indexes []int) (picked []T) {
	for _, i := range indexes {
		picked = append(picked, list[i])
	}
	return picked
}

// completeInParts calls CompleteBatch, and then again for each half of the bids that it has left untried. As in the
// runtime, a bid that is left over goes to Complete. It returns a member for each bid. Sends go to the outbox.
func (f *fixture) completeInParts(
	store driver.Batcher, bids []driver.Bid, work func([]int, driver.Tx) error,
) []driver.Member {
	all := make([]driver.Member, len(bids))
	var working atomic.Int32
	var complete func(part []int)
	complete = func(part []int) {
		if len(part) == 1 {
			all[part[0]] = f.completeAlone(bids[part[0]], func(tx driver.Tx) error { return work(part, tx) })
			return
		}

		members := must(store.CompleteBatch(f.ctx, pick(bids, part), toOutbox, func(call []int, tx driver.Tx) error {
			defer working.Add(-1)
			if working.Add(1) > 1 || len(call) == 0 || !slices.IsSorted(call) {
				f.t.Errorf("work was called beside another call, or without rising indexes: %v", call)
			}
			return work(pick(part, call), tx)
		}))(f)
		f.equal("the number of members", len(members), len(part))

		var untried []int
		for i, m := range members {
			all[part[i]] = m
			if m == (driver.Member{}) {
				untried = append(untried, part[i])
			}
		}
		for half := range slices.Chunk(untried, max((len(untried)+1)/2, 1)) {
			complete(half)
		}
	}

	indexes := make([]int, len(bids))
	for i := range indexes {
		indexes[i] = i
	}
	complete(indexes)
	return all
}

// completeAlone calls Complete, and returns the result as a member.
func (f *fixture) completeAlone(b driver.Bid, work func(driver.Tx) error) driver.Member {
	won, err := f.store.Complete(f.ctx, b, toOutbox, work)
	switch {
	case errors.Is(err, driver.ErrStale):
		return driver.Member{Stale: true}
	case errors.Is(err, errInjected):
		return driver.Member{Err: errInjected}
	case won || err != nil:
		return driver.Member{Won: won, Err: err}
	}
	return driver.Member{Lost: true, Claim: must(f.store.Lookup(f.ctx, b.Scope, b.Key))(f)}
}

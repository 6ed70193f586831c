package drivertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// grouperTests check the contract of [driver.Grouper].
var grouperTests = testGroup{
	"failures are undone, and the others commit": failuresInAGroupAreUndone,

	"members work one at a time, and an ignored error costs no other": func(f *fixture) {
		store := f.grouper()
		orders := numbered(3)
		members := f.completeAll(store, orders, func(i int, tx driver.Tx) error {
			time.Sleep(headStart / 5) // makes the calls overlap if the store makes them concurrently
			err := insertEffect(f.ctx, tx, orders[i])
			if i == 1 {
				_, _ = tx.ExecContext(f.ctx, "INSERT INTO nowhere VALUES (1)")
			}
			return err
		})

		// On some databases, such as PostgreSQL, a failed statement aborts the work even if the error is ignored.
		if !members[1].Won {
			f.assert(errors.Is(members[1].Err, driver.ErrRolledBack),
				"the error of a member that was undone does not wrap ErrRolledBack: %v", members[1].Err)
			orders = slices.Delete(orders, 1, 2)
		}
		f.wantEffects(orders...)
	},

	"what is left untried has no claim": func(f *fixture) {
		store := f.grouper()
		ctx, cancel := context.WithCancel(f.ctx)
		bids := f.bids([]string{"a", "b"})
		members := must(store.CompleteGroup(ctx, bids, driver.Route{}, func(_ int, tx driver.Tx) error {
			cancel()
			return insertEffect(f.ctx, tx, "a")
		}))(f)
		f.equal("the members when the context ends after the first", members, []driver.Member{{Won: true}, {}})
		f.equal("the state of an untried key", f.lookup("b").State, driver.Unclaimed)
		f.wantEffects("a")

		members, _ = store.CompleteGroup(ctx, f.bids([]string{"c", "d"}), driver.Route{}, func(int, driver.Tx) error {
			f.t.Error("work was called after the context had ended")
			return nil
		})
		f.equal("the number of members, with an error or without", len(members), 2)
	},

	"keys and ids stay text": func(f *fixture) {
		store := f.grouper()

		// Each of these texts has a special meaning in a PostgreSQL array.
		bids := f.bids(numbered(4))
		for i, text := range []string{`a"b`, `a\`, `{a,b}`, `NULL`} {
			bids[i].Key = text
			bids[i].MessageID = text
			bids[i].Fingerprint = ""
		}

		noWork := func(int, driver.Tx) error { return nil }
		for _, b := range bids {
			must(store.CompleteGroup(f.ctx, []driver.Bid{b}, driver.Route{}, noWork))(f)
			f.equal("the state of "+b.Key, must(f.store.Lookup(f.ctx, "", b.Key))(f).State, driver.Done)
		}
	},

	"a statement that could reach the others is stopped": func(f *fixture) {
		store := f.grouper()
		for i, statement := range []string{
			"SAVEPOINT sp",
			"/* x */ rollback to sp",
			"SET LOCAL app.tenant = 'a'",
			"CALL commits()",
			"CREATE TEMPORARY TABLE t (n INTEGER)",
			"SELECT set_config('app.tenant', 'a', true)",
			"DELETE FROM effects; RELEASE sp",
		} {
			orders := []string{fmt.Sprint(i, "a"), fmt.Sprint(i, "b")}
			members := must(store.CompleteGroup(f.ctx, f.bids(orders), driver.Route{}, func(_ int, tx driver.Tx) error {
				err := insertEffect(f.ctx, tx, "x")
				_, _ = tx.ExecContext(f.ctx, statement)
				return err
			}))(f)

			f.equal("the members after "+statement, members, []driver.Member{{Unfit: true}, {}})
			for _, order := range orders {
				f.equal("the state of "+order, f.lookup(order).State, driver.Unclaimed)
			}
		}
		f.wantEffects()
	},

	"a deadlock is the error of a group, and not of a member": func(f *fixture) {
		store := f.grouper()
		f.createAccounts()

		// The two groups update the two accounts in opposite orders. Each waits after its first update until the
		// other has made its own.
		var holding sync.WaitGroup
		holding.Add(2)
		var groups []*backgroundCall[[]driver.Member]
		for group := range 2 {
			bids := f.bids([]string{fmt.Sprint(group, "a"), fmt.Sprint(group, "b")})
			waitForOther := sync.OnceFunc(func() {
				holding.Done()
				waitAtMost(&holding, headStart)
			})
			groups = append(groups, inBackground("CompleteGroup", func() ([]driver.Member, error) {
				return store.CompleteGroup(f.ctx, bids, driver.Route{}, func(i int, tx driver.Tx) error {
					defer waitForOther()
					return credit(f.ctx, tx, (group+i)%2)
				})
			}))
		}

		for _, group := range groups {
			members, _ := group.result(f)
			for _, m := range members {
				f.assert(m.Err == nil, "a member was blamed for its group's deadlock: %v", m.Err)
			}
		}
	},

	"groups race for keys in any order": func(f *fixture) {
		store := f.grouper()
		f.countWinners(6, func(racer int) (bool, error) {
			orders := numbered(60)[racer*4:]
			if racer%2 == 1 {
				slices.Reverse(orders)
			}
			f.completeAll(store, orders, func(i int, tx driver.Tx) error { return insertEffect(f.ctx, tx, orders[i]) })
			return true, nil
		})
		f.wantEffects(numbered(60)...)
	},
}

func failuresInAGroupAreUndone(f *fixture) {
	store := f.grouper()
	orders := numbered(40)

	// Two bids lose to earlier claims, and the work of five fails.
	f.markDone(f.bid("3", "earlier"))
	f.acquire("4")
	claimed := map[int]driver.State{3: driver.Done, 4: driver.Running}
	const failsAtOnce = 7 // before any statement
	failing := []int{0, failsAtOnce, 20, 21, 39}

	calls := make([]int, len(orders))
	members := f.completeAll(store, orders, func(i int, tx driver.Tx) error {
		calls[i]++
		if i == failsAtOnce {
			return errInjected
		}
		writeErr := insertEffect(f.ctx, tx, orders[i])
		sendErr := tx.Send(f.ctx, f.driverQueue(), outgoing(orders[i]))
		if slices.Contains(failing, i) {
			return errInjected
		}
		return errors.Join(writeErr, sendErr)
	})

	var won []string
	for i, m := range members {
		var want driver.Member
		var maxCalls int
		wantState, isClaimed := claimed[i]
		switch {
		case isClaimed:
			f.equal("the state that a loser saw", m.Claim.State, wantState)
			want = driver.Member{Lost: true, Claim: m.Claim}
		case slices.Contains(failing, i):
			want = driver.Member{Err: errInjected}
			wantState = driver.Unclaimed
			maxCalls = 1
		default:
			want = driver.Member{Won: true}
			wantState = driver.Done
			maxCalls = 2 // It may be undone along with a member that fails, and repeated.
			won = append(won, orders[i])
		}
		f.equal("the member for order "+orders[i], m, want)
		f.wantState(orders[i], wantState)
		f.assert(calls[i] <= maxCalls, "work was called %d times for order %s", calls[i], orders[i])
	}
	f.wantEffects(won...)
	f.equal("the fingerprint of a member", f.lookup("1").Fingerprint, f.bid("1", "").Fingerprint)

	// Only the sends of the winners are in the outbox.
	f.outbox = true
	outbox := f.subscribe(time.Hour)
	f.receive(outbox, won...)
	f.wantNothingDue(outbox)
}

// grouper returns the store as a [driver.Grouper], or skips the test.
func (f *fixture) grouper() driver.Grouper {
	f.t.Helper()
	return optional[driver.Grouper](f, "the store", f.store)
}

// createAccounts makes two rows for transactions to deadlock over. It skips the test if the store cannot deadlock.
func (f *fixture) createAccounts() {
	f.t.Helper()
	if _, single := f.store.(driver.SingleWriter); single {
		f.notApplicable("the store is a driver.SingleWriter")
	}
	must(f.db.ExecContext(f.ctx, "CREATE TABLE accounts (id INTEGER PRIMARY KEY, n INTEGER NOT NULL)"))(f)
	must(f.db.ExecContext(f.ctx, "INSERT INTO accounts VALUES (0, 0), (1, 0)"))(f)
}

// credit updates an account, which locks its row until the transaction ends.
func credit(ctx context.Context, tx driver.Tx, account int) error {
	_, err := tx.ExecContext(ctx, tx.Rebind("UPDATE accounts SET n = n + 1 WHERE id = ?"), account)
	return err
}

// completeAll calls CompleteGroup until every order has been tried, because a store may leave bids untried on a slow
// machine. It returns a member for each order. What work sends goes to the outbox.
func (f *fixture) completeAll(store driver.Grouper, orders []string, work func(int, driver.Tx) error) []driver.Member {
	all := make([]driver.Member, len(orders))
	deadline := time.Now().Add(f.maxWait)
	for {
		var untried []int
		var bids []driver.Bid
		for i, m := range all {
			if m == (driver.Member{}) {
				untried = append(untried, i)
				bids = append(bids, f.bid(orders[i], "t"))
			}
		}
		if len(bids) == 0 {
			return all
		}
		f.assert(time.Now().Before(deadline), "%d bids are never tried", len(bids))

		var working atomic.Int32
		members := must(store.CompleteGroup(f.ctx, bids, toOutbox, func(i int, tx driver.Tx) error {
			defer working.Add(-1)
			if working.Add(1) > 1 {
				f.t.Error("work was called for two bids at once")
			}
			return work(untried[i], tx)
		}))(f)
		f.equal("the number of members", len(members), len(bids))
		for i, m := range members {
			all[untried[i]] = m
		}
	}
}

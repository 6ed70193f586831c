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

// grouperTests hold a [driver.Grouper] to its contract.
var grouperTests = map[string]func(*rig, driver.Grouper){
	"failures are undone, and the others commit": func(r *rig, store driver.Grouper) {
		orders := numbered(40)
		r.finish(r.bid("3", "earlier"))
		r.hold("4")
		calls := make([]int, len(orders))
		members := r.completeAll(store, orders, func(i int, tx driver.Tx) error {
			calls[i]++
			if i == 7 {
				return errInjected // before any statement
			}
			err := errors.Join(record(r.ctx, tx, orders[i]), tx.Send(r.ctx, r.driverQueue(), outgoing(orders[i])))
			if i == 0 || i == 20 || i == 21 || i == 39 {
				return errInjected
			}
			return err
		})
		var won []string
		for i, m := range members {
			want, state := driver.Member{Won: true}, driver.Done
			switch i {
			case 0, 7, 20, 21, 39:
				want, state = driver.Member{Err: errInjected}, driver.Unclaimed
			case 3, 4:
				state = map[int]driver.State{3: driver.Done, 4: driver.Running}[i]
				r.equal("the state that a loser saw", m.Claim.State, state)
				want = driver.Member{Lost: true, Claim: m.Claim}
			default:
				won = append(won, orders[i])
			}
			r.equal("the member and state of "+orders[i], []any{m, r.claim(orders[i]).State}, []any{want, state})
			tooOften := calls[i] > 2 || calls[i] > 1 && !m.Won || calls[i] > 0 && m.Lost
			r.assert(!tooOften, "work was called %d times for %s", calls[i], orders[i])
		}
		r.wantEffects(won...)
		r.equal("a fingerprint", r.claim("1").Fingerprint, r.bid("1", "").Fingerprint)
		r.outbox = true
		outbox := r.subscribe(time.Hour)
		r.receive(outbox, won...)
		r.wantNothingDue(outbox)
	},

	"members work one at a time, and an ignored error costs no other": func(r *rig, store driver.Grouper) {
		orders := numbered(3)
		members := r.completeAll(store, orders, func(i int, tx driver.Tx) error {
			time.Sleep(headStart / 5) // so that calls would overlap, if the store made them side by side
			err := record(r.ctx, tx, orders[i])
			if i == 1 {
				_, _ = tx.ExecContext(r.ctx, "INSERT INTO nowhere VALUES (1)")
			}
			return err
		})
		if !members[1].Won { // as on PostgreSQL
			r.equal("whether it rolled back", errors.Is(members[1].Err, driver.ErrRolledBack), true)
			orders = slices.Delete(orders, 1, 2)
		}
		r.wantEffects(orders...)
	},

	"what is left untried has no claim": func(r *rig, store driver.Grouper) {
		ctx, cancel := context.WithCancel(r.ctx)
		bids := r.bids([]string{"a", "b"})
		members := must(store.CompleteGroup(ctx, bids, driver.Route{}, func(_ int, tx driver.Tx) error {
			cancel()
			return record(r.ctx, tx, "a")
		}))(r)
		r.equal("the members and the state",
			[]any{members, r.claim("b").State}, []any{[]driver.Member{{Won: true}, {}}, driver.Unclaimed})
		r.wantEffects("a")

		members, _ = store.CompleteGroup(ctx, r.bids([]string{"c", "d"}), driver.Route{}, func(int, driver.Tx) error {
			r.Error("work was called after the context had ended")
			return nil
		})
		r.equal("the number of members, with an error or without", len(members), 2)
	},

	"keys and ids stay text": func(r *rig, store driver.Grouper) {
		bids := r.bids(numbered(4))
		for i, text := range []string{`a"b`, `a\`, `{a,b}`, `NULL`} {
			bids[i].Key, bids[i].MessageID, bids[i].Fingerprint = text, text, ""
		}
		for _, b := range bids {
			must(store.CompleteGroup(r.ctx, []driver.Bid{b}, driver.Route{}, func(int, driver.Tx) error { return nil }))(r)
			r.equal("the state of "+b.Key, must(r.Store.Lookup(r.ctx, "", b.Key))(r).State, driver.Done)
		}
	},

	"a statement that could reach the others is stopped": func(r *rig, store driver.Grouper) {
		for i, statement := range []string{
			"SAVEPOINT sp", "/* x */ rollback to sp", "SET LOCAL app.tenant = 'a'", "CALL commits()",
			"CREATE TEMPORARY TABLE t (n INTEGER)", "SELECT set_config('app.tenant', 'a', true)",
			"DELETE FROM effects; RELEASE sp",
		} {
			orders := []string{fmt.Sprint(i, "a"), fmt.Sprint(i, "b")}
			members := must(store.CompleteGroup(r.ctx, r.bids(orders), driver.Route{}, func(_ int, tx driver.Tx) error {
				err := record(r.ctx, tx, "x")
				_, _ = tx.ExecContext(r.ctx, statement)
				return err
			}))(r)
			r.equal("the members after "+statement, members, []driver.Member{{Unfit: true}, {}})
			for _, order := range orders {
				r.equal("the state of "+order, r.claim(order).State, driver.Unclaimed)
			}
		}
		r.wantEffects()
	},

	"a deadlock is the error of a group, and not of a member": func(r *rig, store driver.Grouper) {
		r.createAccounts()
		var holding sync.WaitGroup
		holding.Add(2)
		var groups []*pending[[]driver.Member]
		for group := range 2 { // one takes the accounts in one order, and the other in the other
			bids := r.bids([]string{fmt.Sprint(group, "a"), fmt.Sprint(group, "b")})
			meet := sync.OnceFunc(func() {
				holding.Done()
				waitAtMost(&holding, headStart)
			})
			groups = append(groups, begin("CompleteGroup", func() ([]driver.Member, error) {
				return store.CompleteGroup(r.ctx, bids, driver.Route{}, func(i int, tx driver.Tx) error {
					defer meet()
					return credit(r.ctx, tx, (group+i)%2)
				})
			}))
		}
		for _, group := range groups {
			members, _ := group.result(r)
			for _, m := range members {
				r.assert(m.Err == nil, "a member was blamed: %v", m.Err)
			}
		}
	},

	"groups race for keys in any order": func(r *rig, store driver.Grouper) {
		r.winners(6, func(racer int) (bool, error) {
			orders := numbered(60)[racer*4:]
			if racer%2 == 1 {
				slices.Reverse(orders)
			}
			r.completeAll(store, orders, func(i int, tx driver.Tx) error { return record(r.ctx, tx, orders[i]) })
			return true, nil
		})
		r.wantEffects(numbered(60)...)
	},
}

// createAccounts makes two rows for transactions to deadlock over, or skips the test if none can.
func (r *rig) createAccounts() {
	r.Helper()
	if _, single := r.Store.(driver.SingleWriter); single {
		r.notApplicable("the store is a driver.SingleWriter")
	}
	must(r.SQL.ExecContext(r.ctx, "CREATE TABLE accounts (id INTEGER PRIMARY KEY, n INTEGER NOT NULL)"))(r)
	must(r.SQL.ExecContext(r.ctx, "INSERT INTO accounts VALUES (0, 0), (1, 0)"))(r)
}

func credit(ctx context.Context, tx driver.Tx, account int) error {
	_, err := tx.ExecContext(ctx, tx.Rebind("UPDATE accounts SET n = n + 1 WHERE id = ?"), account)
	return err
}

func (r *rig) bids(orders []string) (bids []driver.Bid) {
	for _, order := range orders {
		bids = append(bids, r.bid(order, "t"))
	}
	return bids
}

// completeAll runs groups until no bid is left untried, as one may be on a slow machine. What they
// send goes to the outbox.
func (r *rig) completeAll(store driver.Grouper, orders []string, work func(int, driver.Tx) error) []driver.Member {
	all, deadline := make([]driver.Member, len(orders)), time.Now().Add(r.giveUp)
	for {
		var untried []int
		var bids []driver.Bid
		for i, m := range all {
			if m == (driver.Member{}) {
				untried, bids = append(untried, i), append(bids, r.bid(orders[i], "t"))
			}
		}
		if len(bids) == 0 {
			return all
		}
		r.assert(time.Now().Before(deadline), "%d bids are never tried", len(bids))

		var working atomic.Int32
		members := must(store.CompleteGroup(r.ctx, bids, toOutbox, func(i int, tx driver.Tx) error {
			defer working.Add(-1)
			if working.Add(1) > 1 {
				r.Error("work was called for two bids at once")
			}
			return work(untried[i], tx)
		}))(r)
		r.equal("the number of members", len(members), len(bids))
		for i, m := range members {
			all[untried[i]] = m
		}
	}
}

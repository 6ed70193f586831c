package drivertest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// claimTests hold a store to [driver.Claims].
var claimTests = map[string]func(*rig){
	"a lookup shows the claim, and what is left of its lease": func(r *rig) {
		r.equal("the state of a new key", r.claim("1").State, driver.Unclaimed)
		b := r.hold("1")
		c := r.claim("1")
		r.equal("the state, token and fingerprint",
			[]any{c.State, c.Token, c.Fingerprint}, []any{driver.Running, b.Token, b.Fingerprint})
		r.wantLease("1", time.Hour)
		for _, b.Lease = range []time.Duration{3 * time.Hour, 30 * time.Minute} {
			r.equal("a renewal", must(r.Store.Renew(r.ctx, b))(r), true)
			r.wantLease("1", b.Lease)
		}

		b.Lease = 20 * time.Millisecond
		r.equal("a renewal", must(r.Store.Renew(r.ctx, b))(r), true)
		r.waitUntil("the lease has run out", func() bool { return r.claim("1").Lease <= 0 })
		r.equal("the state of an expired claim", r.claim("1").State, driver.Running)
		b.Lease = time.Hour
		r.equal("the renewal of an expired claim that nobody has taken", must(r.Store.Renew(r.ctx, b))(r), true)
		r.equal("the renewal of an unclaimed key", must(r.Store.Renew(r.ctx, r.bid("2", "t")))(r), false)
	},

	"a bid wins by the state of the key and what it replaces": func(r *rig) {
		for i, c := range []struct {
			key, replaces string
			wins          bool
		}{
			{"unclaimed", "", true}, {"unclaimed", "twin", false}, {"unclaimed", driver.AnyToken, true},
			{"live", "", false}, {"live", "twin", false}, {"live", driver.AnyToken, true},
			{"expired", "", false}, {"expired", "twin", true}, {"expired", "other", false},
			{"expired", driver.AnyToken, true},
		} {
			for _, method := range []string{"Acquire", "Complete"} {
				order := fmt.Sprint(method, i)
				switch c.key {
				case "live":
					r.hold(order)
				case "expired":
					r.expire(r.hold(order))
				}
				before, b := r.claim(order), r.bid(order, "new")
				b.Replaces, b.Fingerprint = c.replaces, "new"
				what := fmt.Sprintf("%s with the key %s and Replaces %q", method, c.key, c.replaces)

				want := driver.Claim{State: driver.Running, Fingerprint: "new"}
				if method == "Acquire" {
					r.equal(what, must(r.Store.Acquire(r.ctx, b))(r), c.wins)
				} else {
					want.State = driver.Done
					r.equal(what, must(r.Store.Complete(r.ctx, b, driver.Route{}, nil))(r), c.wins)
				}
				if !c.wins {
					want = before
				}
				after := r.claim(order)
				r.equal("the state and fingerprint after "+what,
					[]any{after.State, after.Fingerprint}, []any{want.State, want.Fingerprint})
			}
		}
	},

	"a stale token can neither release nor renew": func(r *rig) {
		a, b := r.hold("1"), r.bid("1", "b")
		r.equal("a bid against a live claim", must(r.Store.Acquire(r.ctx, b))(r), false)
		b.Replaces = a.Token
		r.equal("a takeover of a live claim", must(r.Store.Acquire(r.ctx, b))(r), false)
		r.expire(a)
		r.equal("a takeover of an expired claim", must(r.Store.Acquire(r.ctx, b))(r), true)

		r.ok(r.Store.Release(r.ctx, a))
		a.Lease = 0
		r.equal("a stale renewal", must(r.Store.Renew(r.ctx, a))(r), false)
		c := r.claim("1")
		r.equal("the state and token", []any{c.State, c.Token}, []any{driver.Running, "b"})
		r.wantLease("1", time.Hour)
		r.ok(r.Store.Release(r.ctx, b))
		r.equal("the state after a release", r.claim("1").State, driver.Unclaimed)
	},

	"done is final": func(r *rig) {
		b := r.hold("1")
		r.finish(r.bid("1", "whoever"))
		r.ok(r.Store.Release(r.ctx, b))
		r.equal("the state after a release", r.claim("1").State, driver.Done)
		r.equal("a renewal", must(r.Store.Renew(r.ctx, b))(r), false)
		for _, b.Replaces = range []string{"", b.Token, driver.AnyToken} {
			r.equal("Acquire", must(r.Store.Acquire(r.ctx, b))(r), false)
			won := must(r.Store.Complete(r.ctx, b, driver.Route{}, func(tx driver.Tx) error {
				r.Error("work was called for a key that is done")
				return record(r.ctx, tx, "1")
			}))(r)
			r.equal("Complete", won, false)
		}
		c := r.claim("1")
		r.equal("the claim", []any{c.State, c.Fingerprint}, []any{driver.Done, b.Fingerprint})
		r.wantEffects()
	},

	"keys and scopes compare byte for byte": func(r *rig) {
		for i, text := range []string{"aB", "Ab", "k", "k ", "e", "é", "1", "01"} {
			for _, b := range []driver.Bid{{Key: text}, {Scope: text, Key: "x"}} {
				b.Queue, b.MessageID, b.Token, b.Lease = "q", "id", fmt.Sprint("t", i), time.Hour
				place := fmt.Sprintf("%q in %q", b.Key, b.Scope)
				r.equal("a bid for "+place, must(r.Store.Acquire(r.ctx, b))(r), true)
				r.equal("the token of "+place, must(r.Store.Lookup(r.ctx, b.Scope, b.Key))(r).Token, b.Token)
			}
		}
	},

	"work is called once, and commits with the claim or not at all": func(r *rig) {
		calls := 0
		won, err := r.Store.Complete(r.ctx, r.bid("1", "t"), driver.Route{}, func(tx driver.Tx) error {
			calls++
			r.ok(record(r.ctx, tx, "failed"))
			return errInjected
		})
		r.equal("the calls of work", calls, 1)
		r.equal("the result of work that failed", []any{won, err}, []any{false, errInjected})
		r.equal("the state after work that failed", r.claim("1").State, driver.Unclaimed)
		r.wantEffects()

		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		won, err = r.Store.Complete(ctx, r.bid("1", "t"), driver.Route{}, func(tx driver.Tx) error {
			cancel()
			return record(r.ctx, tx, "succeeded")
		})
		r.equal("the result when the context ends during work", []any{won, err}, []any{true, nil})
		r.equal("the state after work that succeeded", r.claim("1").State, driver.Done)
		r.wantEffects("succeeded")
	},

	"of 32 racers, one wins after the first rolls back": func(r *rig) {
		bids := r.bids([]string{"acquired", "completed"})
		r.equal("the winners of Acquire", r.winners(32, func(i int) (bool, error) {
			b := bids[0]
			b.Token = fmt.Sprint("t", i)
			return r.Store.Acquire(r.ctx, b)
		}), 1)

		var runs atomic.Int32
		r.equal("the winners of Complete", r.winners(32, func(i int) (bool, error) {
			b := bids[1]
			b.Token = fmt.Sprint("t", i)
			won, err := r.Store.Complete(r.ctx, b, driver.Route{}, func(tx driver.Tx) error {
				if err := record(r.ctx, tx, "1"); err != nil || runs.Add(1) > 1 {
					return err
				}
				return errInjected
			})
			if errors.Is(err, errInjected) {
				return false, nil
			}
			return won, err
		}), 1)
		r.wantEffects("1")
	},

	"a bid waits for the outcome of an open transaction, unless it has NoWait": func(r *rig) {
		complete := func(order, label string, noWait bool) *pending[bool] {
			b := r.bid(order, label)
			b.NoWait = noWait
			return begin("Complete", func() (bool, error) {
				return r.Store.Complete(r.ctx, b, driver.Route{}, func(tx driver.Tx) error {
					return record(r.ctx, tx, label)
				})
			})
		}
		end := r.openTransaction("rolled back")
		waiting := complete("rolled back", "waited", false)
		waiting.endsWithin(headStart)
		end(errInjected)
		r.equal("a bid that met a transaction which then rolled back", must(waiting.result(r))(r), true)

		end = r.openTransaction("committed")
		same, other := complete("committed", "same key", true), complete("free", "other key", true)
		same.endsWithin(headStart)
		end(nil)
		r.equal("a bid with NoWait for the key of the transaction", must(same.result(r))(r), false)
		r.equal("a bid with NoWait for another key", must(other.result(r))(r), true)
		r.wantEffects("waited", "other key")
	},

	"an open transaction keeps out other writes only on a SingleWriter": func(r *rig) {
		b, end := r.bid("2", "t"), r.openTransaction("1")
		write := begin("a write beside an open transaction", func() (bool, error) { return r.Store.Acquire(r.ctx, b) })
		if _, single := r.Store.(driver.SingleWriter); single {
			r.assert(!write.endsWithin(headStart) || write.err != nil, "a SingleWriter wrote beside an open transaction")
			end(nil)
			_, _ = write.result(r) // it may wait, or fail
		} else {
			r.equal("the write", must(write.result(r))(r), true)
			end(nil)
		}
	},

	"a sweep takes only old done claims without a dead letter": func(r *rig) {
		r.expire(r.hold("running"))
		otherQueue, otherScope := r.bid("other queue", "t"), r.bid("other scope", "t")
		otherQueue.Queue, otherScope.Scope = "other", "other"
		for _, b := range append(r.bids([]string{"dead letter", "old", "old too"}), otherQueue, otherScope) {
			r.finish(b)
		}
		key := r.bid("dead letter", "").Key
		letter := driver.DeadLetter{Queue: r.queue.Name, MessageID: "1", Key: key, Reason: "conflict"}
		r.ok(r.Store.Bury(r.ctx, letter, driver.Origin{}))
		r.equal("the number of new claims swept", must(r.Store.Sweep(r.ctx, "", r.queue.Name, time.Hour))(r), 0)

		time.Sleep(5 * time.Millisecond) // each claim is now older than the millisecond below
		swept := 0
		r.waitUntil("the old claims are swept", func() bool {
			swept += must(r.Store.Sweep(r.ctx, "", r.queue.Name, time.Millisecond))(r)
			return r.claim("old").State == driver.Unclaimed && r.claim("old too").State == driver.Unclaimed
		})
		r.equal("the state of a running key", r.claim("running").State, driver.Running)
		r.equal("the state of a key with a dead letter", r.claim("dead letter").State, driver.Done)
		r.equal("the state in another queue", r.claim("other queue").State, driver.Done)
		r.equal("the state in another scope", must(r.Store.Lookup(r.ctx, "other", otherScope.Key))(r).State, driver.Done)
		r.equal("the number of old claims swept", swept, 2)
	},
}

// wantLease expects a claim whose lease was set a moment ago.
func (r *rig) wantLease(order string, lease time.Duration) {
	r.Helper()
	left := r.claim(order).Lease
	r.assert(left > lease-10*time.Minute && left < lease+time.Minute, "%v is left of a lease of %v", left, lease)
}

// openTransaction returns once Complete is working on an order's key. The returned function ends
// that work with the given result, and waits for Complete to return.
func (r *rig) openTransaction(order string) (end func(error)) {
	r.Helper()
	b, started, outcome := r.bid(order, "first"), make(chan struct{}, 1), make(chan error, 1)
	complete := begin("Complete", func() (bool, error) {
		return r.Store.Complete(r.ctx, b, driver.Route{}, func(driver.Tx) error {
			started <- struct{}{}
			select {
			case err := <-outcome:
				return err
			case <-r.ctx.Done():
				return r.ctx.Err()
			}
		})
	})
	await(r, started)
	return func(result error) {
		r.Helper()
		outcome <- result
		won, err := complete.result(r)
		r.equal("the result of the open transaction", []any{won, err}, []any{result == nil, result})
	}
}

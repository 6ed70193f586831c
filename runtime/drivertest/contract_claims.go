package drivertest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// claimTests check the contract of [driver.Claims].
var claimTests = testGroup{
	"a lookup shows the claim, and what is left of its lease": func(f *fixture) {
		f.equal("the state of a new key", f.lookup("1").State, driver.Unclaimed)

		b := f.acquire("1")
		c := f.lookup("1")
		f.equal("the state of an acquired claim", c.State, driver.Running)
		f.equal("the token of an acquired claim", c.Token, b.Token)
		f.equal("the fingerprint of an acquired claim", c.Fingerprint, b.Fingerprint)
		f.wantLease("1", time.Hour)

		for _, lease := range []time.Duration{3 * time.Hour, 30 * time.Minute} {
			b.Lease = lease
			f.equal("a renewal", must(f.store.Renew(f.ctx, b))(f), true)
			f.wantLease("1", b.Lease)
		}

		b.Lease = 20 * time.Millisecond
		f.equal("a renewal", must(f.store.Renew(f.ctx, b))(f), true)
		f.waitUntil("the lease has run out", func() bool { return f.lookup("1").Lease <= 0 })
		f.equal("the state of an expired claim", f.lookup("1").State, driver.Running)

		b.Lease = time.Hour
		f.equal("the renewal of an expired claim that nobody has taken", must(f.store.Renew(f.ctx, b))(f), true)
		f.equal("the renewal of an unclaimed key", must(f.store.Renew(f.ctx, f.bid("2", "t")))(f), false)
	},

	"a bid wins by the state of the key and what it replaces": func(f *fixture) {
		for i, c := range []bidCase{
			{key: "unclaimed", replaces: "", wins: true},
			{key: "unclaimed", replaces: holderToken, wins: false},
			{key: "unclaimed", replaces: driver.AnyToken, wins: true},
			{key: "live", replaces: "", wins: false},
			{key: "live", replaces: holderToken, wins: false},
			{key: "live", replaces: driver.AnyToken, wins: true},
			{key: "expired", replaces: "", wins: false},
			{key: "expired", replaces: holderToken, wins: true},
			{key: "expired", replaces: "other", wins: false},
			{key: "expired", replaces: driver.AnyToken, wins: true},
		} {
			for _, method := range []string{"Acquire", "Complete"} {
				f.checkBid(method, fmt.Sprint(method, i), c)
			}
		}
	},

	"a stale token can neither release nor renew": func(f *fixture) {
		stale := f.acquire("1")
		takeover := f.bid("1", "b")
		f.equal("a bid against a live claim", must(f.store.Acquire(f.ctx, takeover))(f), false)
		takeover.Replaces = stale.Token
		f.equal("a takeover of a live claim", must(f.store.Acquire(f.ctx, takeover))(f), false)
		f.expireLease(stale)
		f.equal("a takeover of an expired claim", must(f.store.Acquire(f.ctx, takeover))(f), true)

		f.noError(f.store.Release(f.ctx, stale))
		stale.Lease = 0
		f.equal("a stale renewal", must(f.store.Renew(f.ctx, stale))(f), false)
		c := f.lookup("1")
		f.equal("the state after a stale release", c.State, driver.Running)
		f.equal("the token after a stale release", c.Token, takeover.Token)
		f.wantLease("1", time.Hour)

		f.noError(f.store.Release(f.ctx, takeover))
		f.equal("the state after a release", f.lookup("1").State, driver.Unclaimed)
	},

	"done is final": func(f *fixture) {
		b := f.acquire("1")
		f.markDone(f.bid("1", "whoever"))
		f.noError(f.store.Release(f.ctx, b))
		f.equal("the state after a release", f.lookup("1").State, driver.Done)
		f.equal("the renewal of a done key", must(f.store.Renew(f.ctx, b))(f), false)

		work := func(tx driver.Tx) error {
			f.t.Error("work was called for a key that is done")
			return insertEffect(f.ctx, tx, "1")
		}
		for _, replaces := range []string{"", b.Token, driver.AnyToken} {
			b.Replaces = replaces
			f.equal("Acquire for a done key", must(f.store.Acquire(f.ctx, b))(f), false)
			f.equal("Complete for a done key", must(f.store.Complete(f.ctx, b, driver.Route{}, work))(f), false)
		}

		c := f.lookup("1")
		f.equal("the state of a done key after further bids", c.State, driver.Done)
		f.equal("the fingerprint of a done key after further bids", c.Fingerprint, b.Fingerprint)
		f.wantEffects()
	},

	"keys and scopes compare byte for byte": func(f *fixture) {
		for i, text := range []string{"aB", "Ab", "k", "k ", "e", "é", "1", "01"} {
			for _, b := range []driver.Bid{{Key: text}, {Scope: text, Key: "x"}} {
				b.Queue = "q"
				b.MessageID = "id"
				b.Token = fmt.Sprint("t", i)
				b.Lease = time.Hour

				place := fmt.Sprintf("%q in %q", b.Key, b.Scope)
				f.equal("a bid for "+place, must(f.store.Acquire(f.ctx, b))(f), true)
				f.equal("the token of "+place, must(f.store.Lookup(f.ctx, b.Scope, b.Key))(f).Token, b.Token)
			}
		}
	},

	"work is called once, and commits with the claim or not at all": func(f *fixture) {
		calls := 0
		won, err := f.store.Complete(f.ctx, f.bid("1", "t"), driver.Route{}, func(tx driver.Tx) error {
			calls++
			f.noError(insertEffect(f.ctx, tx, "failed"))
			return errInjected
		})
		f.equal("the calls of work", calls, 1)
		f.equal("the result of work that failed", won, false)
		f.equal("the error of work that failed, which must not be wrapped", err, errInjected)
		f.equal("the state after work that failed", f.lookup("1").State, driver.Unclaimed)
		f.wantEffects()

		ctx, cancel := context.WithCancel(f.ctx)
		defer cancel()
		won, err = f.store.Complete(ctx, f.bid("1", "t"), driver.Route{}, func(tx driver.Tx) error {
			cancel()
			return insertEffect(f.ctx, tx, "succeeded")
		})
		f.equal("the error when the context ends during work", err, nil)
		f.equal("the result when the context ends during work", won, true)
		f.equal("the state after work that succeeded", f.lookup("1").State, driver.Done)
		f.wantEffects("succeeded")
	},

	"of 32 racers, one wins after the first rolls back": func(f *fixture) {
		bids := f.bids([]string{"acquired", "completed"})
		acquired := f.countWinners(32, func(i int) (bool, error) {
			b := bids[0]
			b.Token = fmt.Sprint("t", i)
			return f.store.Acquire(f.ctx, b)
		})
		f.equal("the winners of Acquire", acquired, 1)

		var runs atomic.Int32
		failFirst := func(tx driver.Tx) error {
			if err := insertEffect(f.ctx, tx, "1"); err != nil {
				return err
			}
			if runs.Add(1) == 1 {
				return errInjected
			}
			return nil
		}
		completed := f.countWinners(32, func(i int) (bool, error) {
			b := bids[1]
			b.Token = fmt.Sprint("t", i)
			won, err := f.store.Complete(f.ctx, b, driver.Route{}, failFirst)
			if errors.Is(err, errInjected) {
				return false, nil
			}
			return won, err
		})
		f.equal("the winners of Complete", completed, 1)
		f.wantEffects("1")
	},

	"a bid waits for the outcome of an open transaction, unless it has NoWait": func(f *fixture) {
		complete := func(order, label string, noWait bool) *backgroundCall[bool] {
			b := f.bid(order, label)
			b.NoWait = noWait
			return inBackground("Complete", func() (bool, error) {
				return f.store.Complete(f.ctx, b, driver.Route{}, func(tx driver.Tx) error {
					return insertEffect(f.ctx, tx, label)
				})
			})
		}

		end := f.openTransaction("rolled back")
		waiting := complete("rolled back", "waited", false)
		waiting.endsWithin(headStart)
		end(errInjected)
		f.equal("a bid that met a transaction which then rolled back", must(waiting.result(f))(f), true)

		end = f.openTransaction("committed")
		same := complete("committed", "same key", true)
		other := complete("free", "other key", true)
		same.endsWithin(headStart)
		end(nil)
		f.equal("a bid with NoWait for the key of the transaction", must(same.result(f))(f), false)
		f.equal("a bid with NoWait for another key", must(other.result(f))(f), true)
		f.wantEffects("waited", "other key")
	},

	"an open transaction keeps out other writes only on a SingleWriter": func(f *fixture) {
		b := f.bid("2", "t")
		end := f.openTransaction("1")
		write := inBackground("a write beside an open transaction", func() (bool, error) {
			return f.store.Acquire(f.ctx, b)
		})

		if _, single := f.store.(driver.SingleWriter); single {
			keptOut := !write.endsWithin(headStart) || write.err != nil
			f.assert(keptOut, "a SingleWriter wrote beside an open transaction")
			end(nil)
			_, _ = write.result(f) // The write may have waited or failed, but it must return.
		} else {
			f.equal("the result of a write beside an open transaction", must(write.result(f))(f), true)
			end(nil)
		}
	},

	"a sweep takes only old done claims without a dead letter": func(f *fixture) {
		f.expireLease(f.acquire("running"))
		otherQueue := f.bid("other queue", "t")
		otherScope := f.bid("other scope", "t")
		otherQueue.Queue = "other"
		otherScope.Scope = "other"
		for _, b := range append(f.bids([]string{"dead letter", "old", "old too"}), otherQueue, otherScope) {
			f.markDone(b)
		}
		key := f.bid("dead letter", "").Key
		letter := driver.DeadLetter{Queue: f.queue.Name, MessageID: "1", Key: key, Reason: "conflict"}
		f.noError(f.store.Bury(f.ctx, letter, driver.Origin{}))

		f.equal("the number of new claims swept", must(f.store.Sweep(f.ctx, "", f.queue.Name, time.Hour))(f), 0)

		time.Sleep(5 * time.Millisecond) // makes each claim older than the keep of a millisecond below
		swept := 0
		f.waitUntil("the old claims are swept", func() bool {
			swept += must(f.store.Sweep(f.ctx, "", f.queue.Name, time.Millisecond))(f)
			return f.lookup("old").State == driver.Unclaimed && f.lookup("old too").State == driver.Unclaimed
		})

		f.equal("the state of a running key", f.lookup("running").State, driver.Running)
		f.equal("the state of a key with a dead letter", f.lookup("dead letter").State, driver.Done)
		f.equal("the state in another queue", f.lookup("other queue").State, driver.Done)
		inOtherScope := must(f.store.Lookup(f.ctx, "other", otherScope.Key))(f)
		f.equal("the state in another scope", inOtherScope.State, driver.Done)
		f.equal("the number of old claims swept", swept, 2)
	},
}

// A bidCase says whether a bid must win.
type bidCase struct {
	key      string // the claim that the key has: "unclaimed", "live" or "expired"
	replaces string // the bid's Replaces
	wins     bool
}

// checkBid sets up the key of an order as c says, bids for it with the method "Acquire" or "Complete", and checks
// the result and the claim.
func (f *fixture) checkBid(method, order string, c bidCase) {
	switch c.key {
	case "live":
		f.acquire(order)
	case "expired":
		f.expireLease(f.acquire(order))
	}

	before := f.lookup(order)
	b := f.bid(order, "new")
	b.Replaces = c.replaces
	b.Fingerprint = "new"
	what := fmt.Sprintf("%s with the key %s and Replaces %q", method, c.key, c.replaces)

	want := driver.Claim{State: driver.Running, Fingerprint: "new"}
	if method == "Acquire" {
		f.equal(what, must(f.store.Acquire(f.ctx, b))(f), c.wins)
	} else {
		want.State = driver.Done
		f.equal(what, must(f.store.Complete(f.ctx, b, driver.Route{}, nil))(f), c.wins)
	}
	if !c.wins {
		want = before
	}

	after := f.lookup(order)
	f.equal("the state after "+what, after.State, want.State)
	f.equal("the fingerprint after "+what, after.Fingerprint, want.Fingerprint)
}

// wantLease expects that the key of an order was given this lease a moment ago.
func (f *fixture) wantLease(order string, lease time.Duration) {
	f.t.Helper()
	left := f.lookup(order).Lease
	f.assert(left > lease-10*time.Minute && left < lease+time.Minute, "%v is left of a lease of %v", left, lease)
}

// openTransaction calls Complete for the key of an order, and returns while its work is running. The function end
// makes that work return the given error, and waits for Complete to return.
func (f *fixture) openTransaction(order string) (end func(error)) {
	f.t.Helper()
	b := f.bid(order, "first")
	started := make(chan struct{}, 1)
	outcome := make(chan error, 1)

	complete := inBackground("Complete", func() (bool, error) {
		return f.store.Complete(f.ctx, b, driver.Route{}, func(driver.Tx) error {
			started <- struct{}{}
			select {
			case err := <-outcome:
				return err
			case <-f.ctx.Done():
				return f.ctx.Err()
			}
		})
	})
	await(f, "Complete to call work", started)

	return func(result error) {
		f.t.Helper()
		outcome <- result
		won, err := complete.result(f)
		f.equal("the error of the open transaction", err, result)
		f.equal("the result of the open transaction", won, result == nil)
	}
}

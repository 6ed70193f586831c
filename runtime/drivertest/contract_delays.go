package drivertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// delayTests check the contracts of [driver.DelayKeeper], [driver.DelayLimiter], [driver.Canceller] and
// [driver.OutboxCanceller].
var delayTests = testGroup{
	"a message waits for up to a year, or until its time": func(f *fixture) {
		optional[driver.DelayKeeper](f, "the store", f.store)
		f.forEachRoute(func(route driver.Route, sub driver.Subscription) {
			start := time.Now()
			const soon = 200 * time.Millisecond
			f.commitSend(route, []driver.Outgoing{
				{Body: []byte("for a year"), Delay: driver.MaxLongDelay},
				{Body: []byte("next year"), At: start.AddDate(1, 0, -1)},
				{Body: []byte("last year"), At: start.AddDate(-1, 0, 0)},
			})
			f.next(sub, "last year")
			f.noError(f.inHandlerTx(route, func(tx driver.Tx) error {
				_, keepsDelays := tx.(driver.DelayKeeper)
				if !keepsDelays {
					return fmt.Errorf("a %T is not a driver.DelayKeeper, although its store is", tx)
				}
				return tx.Send(f.ctx, f.driverQueue(), []driver.Outgoing{{Body: []byte("soon"), At: start.Add(soon)}})
			}))
			f.next(sub, "soon")
			f.wantNotEarly("the message with a time", start, soon)
			f.wantNothingDue(sub)
		})
	},

	"a broker takes the delay that it names as its limit": func(f *fixture) {
		limit := optional[driver.DelayLimiter](f, "the broker", f.broker).DelayLimit(f.ctx, f.driverQueue())
		limit = min(limit, driver.MaxDelay)
		err := f.broker.Send(f.ctx, f.driverQueue(), []driver.Outgoing{{Body: []byte("delayed"), Delay: limit}})
		f.assert(err == nil, "Send refused the delay of %v that DelayLimit allows: %v", limit, err)
	},

	"a cancel removes each delayed copy that has never been fetched": func(f *fixture) {
		f.forEachCancel(func(route driver.Route, sub driver.Subscription, cancel cancelFunc) {
			passed := driver.Outgoing{Body: []byte("passed"), At: time.Now().Add(-time.Hour), CancelKey: "passed"}
			f.commitSend(route, append(cancellable(time.Millisecond, "leased", "handed back", "retried"), passed))
			f.assert(!must(cancel("passed"))(f), "a cancel removed a message whose time had passed")
			got := f.receive(sub, "leased", "handed back", "retried", "passed")
			f.settle(sub, got["handed back"], driver.HandBack, time.Hour)
			f.settle(sub, got["retried"], driver.Retry, time.Hour)
			for _, key := range []string{"leased", "handed back", "retried", "never sent"} {
				f.assert(!must(cancel(key))(f), "a cancel removed a message that was %s", key)
			}

			f.commitSend(route, cancellable(time.Millisecond, "key", "key", "Key"))
			f.commitSend(route, cancellable(time.Hour, "key"))
			f.equal("the result of a cancel", must(cancel("key"))(f), true)
			f.equal("the result of a second cancel", must(cancel("key"))(f), false)
			f.next(sub, "Key")
			f.wantNothingDue(sub)
		})
	},

	"a cancel leaves other queues and scopes alone": func(f *fixture) {
		store := optional[driver.OutboxCanceller](f, "the store", f.store)
		f.commitSend(toOutbox, cancellable(time.Hour, "key"))
		otherScope := driver.Route{Scope: " ", Relay: true}
		removed := must(store.CancelIn(f.ctx, nil, otherScope, f.driverQueue(), "key"))(f)
		f.assert(!removed, "a cancel removed a message of another scope")
		removed = must(store.CancelIn(f.ctx, nil, toOutbox, driver.Queue{Name: "other"}, "key"))(f)
		f.assert(!removed, "a cancel removed a message of another queue")
	},

	"a cancel is part of its transaction": cancelIsPartOfItsTransaction,

	"a message is either cancelled or fetched": func(f *fixture) {
		f.forEachCancel(func(route driver.Route, sub driver.Subscription, cancel cancelFunc) {
			keys := numbered(10)
			f.commitSend(route, cancellable(time.Millisecond, keys...))
			fetches := inBackground("Fetch", func() ([]string, error) { return fetchUntil(f.ctx, sub, "last") })
			var removed []string
			for _, key := range slices.Backward(keys) {
				if must(cancel(key))(f) {
					removed = append(removed, key)
				}
			}
			f.commitSend(route, cancellable(time.Millisecond, "last"))
			both := append(must(fetches.result(f))(f), removed...)
			f.equal("the keys that were fetched or removed", slices.Sorted(slices.Values(both)), keys)
		})
	},

	"a sweep keeps a claim while a delayed message may be its duplicate": func(f *fixture) {
		optional[driver.DelayKeeper](f, "the store", f.store)
		routes := f.routes()
		routes[0].Scope = "the sender's"
		for i, route := range routes {
			f.queue.Name = fmt.Sprint("payments", i)
			f.commitSend(route, []driver.Outgoing{{Body: []byte("delayed"), Delay: driver.MaxLongDelay}})
			f.wantSweepToKeepANewClaim("behind a delay")
		}
	},
}

func cancelIsPartOfItsTransaction(f *fixture) {
	store := optional[driver.OutboxCanceller](f, "the store", f.store)
	q := f.driverQueue()
	// sendAndCancel works in a transaction, and returns the error that rolls it back.
	sendAndCancel := func(send func([]driver.Outgoing) error, cancel cancelFunc) error {
		if err := send(cancellable(time.Hour, "own")); err != nil {
			return err
		}
		for _, key := range []string{"own", "committed"} {
			if removed, err := cancel(key); err != nil || !removed {
				return fmt.Errorf("the transaction did not remove the message %q: %w", key, cmp.Or(err, errNotFound))
			}
		}
		return errInjected
	}

	for _, route := range f.routes() {
		f.commitSend(route, cancellable(time.Hour, "committed"))
		inOwnTx := f.inOwnTx(func(tx any) error {
			return sendAndCancel(
				func(batch []driver.Outgoing) error { return f.store.SendIn(f.ctx, tx, route, q, batch) },
				func(key string) (bool, error) { return store.CancelIn(f.ctx, tx, route, q, key) })
		})
		f.assert(errors.Is(inOwnTx, errInjected), "in the application's transaction: %v", inOwnTx)

		inHandlerTx := f.inHandlerTx(route, func(tx driver.Tx) error {
			canceller, ok := tx.(driver.Canceller)
			if !ok {
				return fmt.Errorf("a %T is not a driver.Canceller", tx)
			}
			return sendAndCancel(
				func(batch []driver.Outgoing) error { return tx.Send(f.ctx, q, batch) },
				func(key string) (bool, error) { return canceller.Cancel(f.ctx, q, key) })
		})
		f.assert(errors.Is(inHandlerTx, errInjected), "in a handler's transaction: %v", inHandlerTx)
		f.assert(must(store.CancelIn(f.ctx, nil, route, q, "committed"))(f), "a rollback did not undo a cancel")
	}
}

var errNotFound = errors.New("the cancel reported false")

// cancellable returns a delayed message for each key, with that key as its body.
func cancellable(delay time.Duration, keys ...string) []driver.Outgoing {
	msgs := outgoing(keys...)
	for i, key := range keys {
		msgs[i].Delay, msgs[i].CancelKey = delay, key
	}
	return msgs
}

// forEachRoute runs a test for each route that the pair has, with the subscription that delivers its messages.
func (f *fixture) forEachRoute(test func(driver.Route, driver.Subscription)) {
	for _, route := range f.routes() {
		f.outbox = route.Relay
		test(route, f.subscribe(time.Hour))
	}
}

type cancelFunc func(key string) (removed bool, err error)

// forEachCancel is like forEachRoute, and also passes the way to cancel on that route outside a transaction.
func (f *fixture) forEachCancel(test func(driver.Route, driver.Subscription, cancelFunc)) {
	store := optional[driver.OutboxCanceller](f, "the store", f.store)
	f.forEachRoute(func(route driver.Route, sub driver.Subscription) {
		test(route, sub, func(key string) (bool, error) {
			if broker, ok := f.broker.(driver.Canceller); ok && !route.Relay {
				return broker.Cancel(f.ctx, f.driverQueue(), key)
			}
			return store.CancelIn(f.ctx, nil, route, f.driverQueue(), key)
		})
	})
}

// fetchUntil fetches one message at a time, and returns the bodies that have come before the given one.
func fetchUntil(ctx context.Context, sub driver.Subscription, last string) (bodies []string, _ error) {
	for {
		msgs, err := sub.Fetch(ctx, 1)
		if err != nil || string(msgs[0].Body) == last {
			return bodies, err
		}
		bodies = append(bodies, string(msgs[0].Body))
	}
}

// wantSweepToKeepANewClaim checks that a claim which is made now outlasts its keep, since a message is waiting.
func (f *fixture) wantSweepToKeepANewClaim(where string) {
	f.t.Helper()
	f.markDone(f.bid("needed", "t"))
	time.Sleep(5 * time.Millisecond) // makes the claim older than the keep of a millisecond below
	must(f.store.Sweep(f.ctx, "", f.queue.Name, time.Millisecond))(f)
	f.assert(f.lookup("needed").State == driver.Done,
		"a sweep deleted a claim whose duplicate may be waiting %s", where)
}

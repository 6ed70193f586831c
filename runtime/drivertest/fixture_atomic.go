package drivertest

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/qgen-go/qgen/runtime/driver"
)

// The helpers in this file send through [driver.AtomicSender] and [driver.AtomicOutbox], without the runtime.

// An atomicWay is one way in which a store sends several batches at once.
type atomicWay struct {
	name string
	// send sends batches, and commits unless that fails.
	send func(context.Context, []driver.Batch) error
	// rollBack sends batches and then rolls back. It is nil if the transaction is the store's own.
	rollBack func([]driver.Batch) error
}

// atomicWays returns each way that the store has for a route. It may have none.
func (f *fixture) atomicWays(route driver.Route) (ways []atomicWay) {
	if store, ok := f.store.(driver.AtomicOutbox); ok {
		ways = append(ways,
			atomicWay{name: "SendAllIn without a transaction", send: func(ctx context.Context, b []driver.Batch) error {
				return store.SendAllIn(ctx, nil, route, b)
			}},
			wayInTx(f, "SendAllIn", f.inOwnTx, func(ctx context.Context, tx any, b []driver.Batch) error {
				return store.SendAllIn(ctx, tx, route, b)
			}),
		)
	}

	var txIsAtomic bool
	inHandlerTx := func(work func(driver.Tx) error) error { return f.inHandlerTx(route, work) }
	f.noError(inHandlerTx(func(tx driver.Tx) error {
		_, txIsAtomic = tx.(driver.AtomicSender)
		return nil
	}))
	if txIsAtomic {
		sendAll := func(ctx context.Context, tx driver.Tx, b []driver.Batch) error {
			return tx.(driver.AtomicSender).SendAll(ctx, b)
		}
		ways = append(ways, wayInTx(f, "Tx.SendAll", inHandlerTx, sendAll))
	}

	if store, ok := f.store.(driver.AtomicSender); ok && !route.Relay {
		ways = append(ways, atomicWay{name: "SendAll", send: store.SendAll})
	}
	return ways
}

// wayInTx returns the way that calls sendAll inside a transaction of inTx.
func wayInTx[Tx any](
	f *fixture, name string, inTx func(func(Tx) error) error, sendAll func(context.Context, Tx, []driver.Batch) error,
) atomicWay {
	send := func(ctx context.Context, b []driver.Batch) error {
		return inTx(func(tx Tx) error { return sendAll(ctx, tx, b) })
	}
	rollBack := func(b []driver.Batch) (sendErr error) {
		_ = inTx(func(tx Tx) error { // The error is the one that causes the rollback.
			sendErr = sendAll(f.ctx, tx, b)
			return errInjected
		})
		return sendErr
	}
	return atomicWay{name: name, send: send, rollBack: rollBack}
}

// inOwnTx runs work in a transaction of the application's own, and commits unless work fails.
func (f *fixture) inOwnTx(work func(tx any) error) error {
	tx, err := f.db.BeginTx(f.ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// inHandlerTx runs work in a transaction that claims a new key, and commits unless work fails.
func (f *fixture) inHandlerTx(route driver.Route, work func(driver.Tx) error) error {
	won, err := f.store.Complete(f.ctx, f.bid(rand.Text(), "t"), route, work)
	if err == nil && !won {
		return errors.New("the result of Complete for an unclaimed key is false")
	}
	return err
}

// routes returns the route to the outbox and, if the store is its own broker, the route to its queues.
func (f *fixture) routes() []driver.Route {
	if f.storeIsBroker() {
		return []driver.Route{toOutbox, {}}
	}
	return []driver.Route{toOutbox}
}

// batchOf returns msgs as the only batch of a send to the test's queue.
func (f *fixture) batchOf(msgs []driver.Outgoing) []driver.Batch {
	return []driver.Batch{{Queue: f.driverQueue(), Messages: msgs}}
}

// withOrderKeys returns a message for each body. The first byte of a body is its order key.
func withOrderKeys(bodies ...string) []driver.Outgoing {
	msgs := outgoing(bodies...)
	for i, body := range bodies {
		msgs[i].OrderKey = body[:1]
	}
	return msgs
}

package drivertest

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// The helpers in this file run a batch handler.

// A batchCall holds the arguments of one call of a batch handler.
type batchCall struct {
	ctx        context.Context
	tx         runtime.Tx
	orders     []string
	deliveries []runtime.Delivery
}

// attemptOf returns the attempt of an order in the call, or 0 if the call does not hold it.
func (c batchCall) attemptOf(order string) int {
	if i := slices.Index(c.orders, order); i >= 0 {
		return c.deliveries[i].Attempt
	}
	return 0
}

// writeEffects adds a row to the table "effects" for each order of the call.
func (c batchCall) writeEffects() error { return insertEffects(c.ctx, c.tx, c.orders) }

// insertEffects adds rows to the table "effects", with one statement.
func insertEffects(ctx context.Context, tx runtime.Tx, labels []string) error {
	args := make([]any, len(labels))
	for i, label := range labels {
		args[i] = label
	}
	_, err := tx.ExecContext(ctx, tx.Rebind(insertEffectSQL+strings.Repeat(", (?)", len(labels)-1)), args...)
	return err
}

// A batchRun is a consumer with a batch handler.
type batchRun struct {
	cancel func()          // begins the shutdown
	done   <-chan struct{} // is closed when the shutdown has finished

	mu    sync.Mutex
	calls []string
}

// callsSoFar returns the orders of each call that has begun, with spaces between those of one call.
func (r *batchRun) callsSoFar() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.calls)
}

// startBatches starts a consumer with a batch handler. The argument sent is how many messages the test has sent: each
// fetch is full until those have been delivered.
func (f *fixture) startBatches(sent int, handle func(batchCall) error) *batchRun {
	r := new(batchRun)
	handler := runtime.TransactionalBatch(f.message,
		func(ctx context.Context, tx runtime.Tx, msgs []charge, ds []runtime.Delivery) error {
			c := batchCall{ctx: ctx, tx: tx, deliveries: ds}
			for i, msg := range msgs {
				c.orders = append(c.orders, msg.Order)
				if len(ds) != len(msgs) || ds[i].Key != f.queue.Name+":"+msg.Order {
					f.t.Errorf("the delivery at index %d is not that of order %s", i, msg.Order)
				}
			}
			r.mu.Lock()
			r.calls = append(r.calls, strings.Join(c.orders, " "))
			r.mu.Unlock()
			return handle(c)
		})
	r.cancel, r.done = f.runWithFullBatches(sent, runtime.NewConsumer(f.queue, f.settings, handler))
	return r
}

// runWithFullBatches is like run, but each fetch is full until the given number of messages have been delivered.
func (f *fixture) runWithFullBatches(sent int, c runtime.Consumer) (cancel func(), done <-chan struct{}) {
	broker := f.config.Broker
	defer func() { f.config.Broker = broker }()
	f.config.Broker = fullBatches{Broker: broker, sent: sent}
	return f.run(c)
}

// retriesUntilAcks waits for n acks, and returns the bodies of the messages that were retried meanwhile, sorted.
func (f *fixture) retriesUntilAcks(n int) (bodies []string) {
	f.t.Helper()
	for n > 0 {
		s := f.nextSettlement()
		if s.Action == driver.Ack {
			n--
		} else {
			bodies = append(bodies, string(s.Message.Body))
		}
	}
	slices.Sort(bodies)
	return bodies
}

// wantRetriesUntilAcks waits for n acks, and expects one retry for each of the given orders meanwhile, and no other.
func (f *fixture) wantRetriesUntilAcks(n int, orders ...string) {
	f.t.Helper()
	var want []string
	for _, order := range orders {
		want = append(want, string(must(f.message.Encode(f.queue, charge{Order: order, Amount: 1}))(f)))
	}
	slices.Sort(want)
	f.equal("the messages that were retried", f.retriesUntilAcks(n), want)
}

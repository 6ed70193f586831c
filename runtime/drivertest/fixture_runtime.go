package drivertest

import (
	"context"
	"errors"
	"unicode/utf8"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// The helpers in this file send and consume messages through the runtime.

// A call holds the arguments of one run of the handler.
type call struct {
	ctx      context.Context
	tx       runtime.Tx // nil for an external effect
	msg      charge
	delivery runtime.Delivery
}

// start starts a consumer with the given handler. The consumer runs until the test ends, or until stop is called.
// Stop waits for the shutdown to finish.
func (f *fixture) start(handle func(call) error) (stop func()) {
	cancel, done := f.startCancelable(handle)
	return func() {
		cancel()
		await(f, "Run to return", done)
	}
}

// startCancelable is like start, but lets a test act during the shutdown: cancel begins the shutdown, and done is
// closed when it has finished.
func (f *fixture) startCancelable(handle func(call) error) (cancel func(), done <-chan struct{}) {
	counted := func(ctx context.Context, tx runtime.Tx, msg charge, d runtime.Delivery) error {
		f.calls.Add(1)
		return handle(call{ctx: ctx, tx: tx, msg: msg, delivery: d})
	}

	handler := runtime.Transactional(f.message, counted)
	if f.external {
		handler = runtime.External(f.message, func(ctx context.Context, msg charge, d runtime.Delivery) error {
			return counted(ctx, nil, msg, d)
		})
	}
	return f.run(runtime.NewConsumer(f.queue, f.settings, handler))
}

// run calls runtime.Run in the background, with a copy of the current config. Without consumers, it only relays
// the outbox.
func (f *fixture) run(consumers ...runtime.Consumer) (cancel func(), done <-chan struct{}) {
	ctx, cancel := context.WithCancel(f.ctx)
	config := f.config
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := runtime.Run(ctx, config, consumers...); err != nil {
			f.t.Errorf("Run: %v", err)
		}
	}()

	f.t.Cleanup(func() {
		cancel()
		<-ended
	})
	return cancel, ended
}

// writeEffect is a handler that succeeds. Its effect is a row with the message's order in the table "effects".
func (f *fixture) writeEffect(c call) error {
	if c.tx == nil {
		return c.delivery.Commit(c.ctx, func(tx runtime.Tx) error { return insertEffect(c.ctx, tx, c.msg.Order) })
	}
	return insertEffect(c.ctx, c.tx, c.msg.Order)
}

// insertEffect adds a row to the table "effects".
func insertEffect(ctx context.Context, tx runtime.Tx, label string) error {
	_, err := tx.ExecContext(ctx, tx.Rebind(insertEffectSQL), label)
	return err
}

// returns makes a handler that does nothing but return err.
func returns(err error) func(call) error { return func(call) error { return err } }

// failAfterWriting returns a handler that succeeds from the attempt succeedAt on. On earlier attempts it writes its
// effect if it has a transaction, and then calls fail.
func (f *fixture) failAfterWriting(succeedAt int, fail func(call) error) func(call) error {
	return func(c call) error {
		if c.delivery.Attempt >= succeedAt {
			return f.writeEffect(c)
		}
		if c.tx != nil {
			if err := f.writeEffect(c); err != nil {
				return err
			}
		}
		return fail(c)
	}
}

// send sends a charge for each order to the broker.
func (f *fixture) send(orders ...string) {
	f.t.Helper()
	f.noError(f.sendVia(f.ctx, f.broker, orders...))
}

// sendVia sends a charge for each order through s.
func (f *fixture) sendVia(ctx context.Context, s runtime.Sender, orders ...string) error {
	var msgs []charge
	for _, order := range orders {
		msgs = append(msgs, charge{Order: order, Amount: 1})
	}
	return runtime.SendBatch(ctx, s, f.queue, f.message, msgs, nil)
}

// sendRaw sends a body to the broker without checking it against the message's schema.
func (f *fixture) sendRaw(body string, opts ...runtime.SendOption) {
	f.t.Helper()
	f.noError(runtime.SendRaw(f.ctx, f.broker, f.queue, []byte(body), opts))
}

// brokerRefuses reports whether the pair says that its broker cannot carry a body. If so, it checks that a send
// of the body fails.
func (f *fixture) brokerRefuses(body string) bool {
	f.t.Helper()
	if !f.textOnly || utf8.ValidString(body) {
		return false
	}

	err := runtime.SendRaw(f.ctx, f.broker, f.queue, []byte(body), nil)
	f.assert(err != nil, "Pair.TextOnly is set, but the broker accepted a body that is not UTF-8")
	f.assert(!errors.Is(err, driver.ErrUnavailable) && !errors.Is(err, driver.ErrMisconfigured),
		"the error for a refused body has the wrong mark; it must be ErrRejected or none: %v", err)
	return true
}

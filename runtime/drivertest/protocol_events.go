package drivertest

import (
	"context"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/wire"
)

// eventTests run headers, topics and order_by through the runtime. A pair must either keep them or be refused them.
var eventTests = testGroup{
	"a header reaches the handler and the dead letter":         headerReachesTheHandler,
	"each subscriber has each effect once, and in order":       subscribersKeepTheOrder,
	"a pair that cannot keep headers or order is refused them": refusedWhatItCannotKeep,
}

// withoutSpy gives the runtime the pair itself, because the spy hides the interfaces that these tests are about.
// Retries then take their real delays, so it shortens those.
func withoutSpy(f *fixture) {
	f.config.Broker = f.broker
	f.config.Store = f.store
	f.settings.Backoff = runtime.Backoff{Initial: time.Millisecond, Factor: 1, Max: time.Millisecond}
}

func keepsHeaders(adapter any) bool {
	_, ok := adapter.(driver.HeaderKeeper)
	return ok
}

// canSendInOrder reports whether the pair has what a send to an ordered queue needs.
func (f *fixture) canSendInOrder() bool {
	_, atomic := f.store.(driver.AtomicOutbox)
	return atomic && (f.storeIsBroker() || keepsHeaders(f.broker))
}

// canConsumeInOrder reports whether the pair has what the consumer of an ordered queue needs.
func (f *fixture) canConsumeInOrder() bool {
	_, orderer := f.store.(driver.Orderer)
	return orderer && (f.storeIsBroker() || keepsHeaders(f.broker))
}

// sendWithHeader sends a charge with the header "tenant", whose value is the charge's order.
func (f *fixture) sendWithHeader(s runtime.Sender, order string) error {
	options := []runtime.SendOption{runtime.Header("Tenant", order)}
	return runtime.Send(f.ctx, s, f.queue, f.message, charge{Order: order, Amount: 1}, options)
}

func headerReachesTheHandler(f *fixture) {
	optional[driver.HeaderKeeper](f, "the broker", f.broker)
	optional[driver.HeaderKeeper](f, "the store", f.store)
	f.noError(f.sendWithHeader(f.config, "direct"))
	f.noError(f.inOwnTx(func(tx any) error { return f.sendWithHeader(f.config.Sender(tx), "in a transaction") }))

	f.start(func(c call) error {
		if got := c.delivery.Header("tenant"); got != c.msg.Order {
			f.t.Errorf("the header in attempt %d: got %q, want %q", c.delivery.Attempt, got, c.msg.Order)
		}
		return errInjected
	})
	tenants := map[string]bool{}
	for range 2 {
		tenants[f.nextDeadLetter().Header["tenant"]] = true
	}
	f.equal("the headers of the dead letters", tenants, map[string]bool{"direct": true, "in a transaction": true})
}

// orderedQueue returns a queue for [balanceMessage] that is ordered by account.
func orderedQueue(name string) *wire.Queue {
	return &wire.Queue{
		Name:           name,
		Retention:      time.Hour,
		MaxMessageSize: 127_000,
		Order:          &wire.Order{By: []wire.Scalar{wire.ScalarAt(wire.Int64(), "account")}},
	}
}

func subscribersKeepTheOrder(f *fixture) {
	if !f.canSendInOrder() || !f.canConsumeInOrder() {
		f.notApplicable("the pair cannot keep an order")
	}
	const accounts, versions = 3, 4
	topic := &wire.Topic{
		Name:           "balances",
		MaxMessageSize: 127_000,
		Subscribers:    []*wire.Queue{orderedQueue("alone"), orderedQueue("grouped"), orderedQueue("batched")},
	}

	var msgs []balance
	var want []string
	for account := range int64(accounts) {
		for version := range int64(versions) {
			msgs = append(msgs, balance{account, version}, balance{account, 0}) // with a duplicate of the first
			for _, q := range topic.Subscribers {
				want = append(want, fmt.Sprintf("%s %d: %d after %d", q.Name, account, version, version))
			}
		}
	}
	f.noError(runtime.PublishBatch(f.ctx, f.config, topic, balanceMessage, msgs, nil))

	var consumers []runtime.Consumer
	for _, q := range topic.Subscribers {
		settings := f.settings
		settings.GroupCommit = q.Name == "grouped"
		consumers = append(consumers, runtime.NewConsumer(q, settings, appendBalance(q.Name)))
	}
	f.run(consumers...)
	f.run(consumers...)

	f.waitUntil("each subscriber has its effects", func() bool {
		var n int
		f.noError(f.db.GetContext(f.ctx, &n, "SELECT COUNT(*) FROM effects"))
		return n >= len(want)
	})
	f.wantEffects(want...)
}

// appendBalance returns a handler whose effect says how many effects its account had before. Version 1 then fails at
// its first attempt. For the queue "batched", it is a batch handler.
func appendBalance(queue string) runtime.Handler {
	handle := func(ctx context.Context, tx runtime.Tx, msg balance, d runtime.Delivery) error {
		account := fmt.Sprintf("%s %d:", queue, msg.Account)
		var earlier int
		count := tx.Rebind("SELECT COUNT(*) FROM effects WHERE label LIKE ?")
		if err := tx.GetContext(ctx, &earlier, count, account+"%"); err != nil {
			return err
		}
		err := insertEffect(ctx, tx, fmt.Sprintf("%s %d after %d", account, msg.Version, earlier))
		if err == nil && msg.Version == 1 && d.Attempt == 1 {
			return errInjected
		}
		return err
	}
	if queue != "batched" {
		return runtime.Transactional(balanceMessage, handle)
	}
	return runtime.TransactionalBatch(balanceMessage,
		func(ctx context.Context, tx runtime.Tx, msgs []balance, ds []runtime.Delivery) error {
			for i, msg := range msgs {
				if err := handle(ctx, tx, msg, ds[i]); err != nil {
					return err
				}
			}
			return nil
		})
}

func refusedWhatItCannotKeep(f *fixture) {
	bothKeepHeaders := keepsHeaders(f.broker) && keepsHeaders(f.store)
	if bothKeepHeaders && f.canSendInOrder() && f.canConsumeInOrder() {
		f.notApplicable("the pair keeps headers and order")
	}

	if !keepsHeaders(f.broker) {
		f.wantRefusal("a send", "headers", f.sendWithHeader(f.config, "1"))
	}
	if !bothKeepHeaders {
		f.wantRefusal("a send in a transaction", "headers", f.inOwnTx(func(tx any) error {
			return f.sendWithHeader(f.config.Sender(tx), "1")
		}))
	}

	q := orderedQueue("ordered")
	if !f.canSendInOrder() {
		send := func(s runtime.Sender) error { return runtime.Send(f.ctx, s, q, balanceMessage, balance{}, nil) }
		f.wantRefusal("a send", "order", send(f.config))
		f.wantRefusal("a send in a transaction", "order_by", f.inOwnTx(func(tx any) error {
			return send(f.config.Sender(tx))
		}))
	}
	if !f.canConsumeInOrder() {
		ctx, cancel := context.WithTimeout(f.ctx, f.maxWait)
		defer cancel()
		consumer := runtime.NewConsumer(q, f.settings, appendBalance(q.Name))
		f.wantRefusal("Run", "order_by", runtime.Run(ctx, f.config, consumer))
	}
}

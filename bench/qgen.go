package main

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/qgen-go/qgen/bench/payments"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/postgres"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// qgen is the system under test. It runs with the defaults of Open and of runtime.Config.
type qgen struct {
	postgres bool // or else SQLite
	group    bool // whether it uses the queue with group_commit
	ordered  bool // whether it uses a queue with order_by
	blocked  bool // whether one order key of that queue is blocked, with many messages behind it
	failing  bool // whether one first attempt in twenty fails, after its write

	db interface {
		driver.Broker
		driver.Store
		Close() error
	}
	handled  func(payments.Payment)
	failures *atomic.Int64 // how many attempts it has failed on purpose
}

func (q qgen) open(ctx context.Context, dsn string) (_ system, err error) {
	q.failures = new(atomic.Int64)
	if q.postgres {
		q.db, err = postgres.Open(ctx, dsn)
	} else {
		q.db, err = sqlite.Open(ctx, dsn)
	}
	return q, err
}

func (q qgen) send(ctx context.Context, batch []payments.Payment) error {
	return q.queue().send(ctx, batch)
}

// A qgenQueue is one of the queues in payments/queues.yaml.
type qgenQueue struct {
	name     string
	send     func(context.Context, []payments.Payment, ...runtime.SendOption) error
	consumer runtime.Consumer
}

func (q qgen) queue() qgenQueue {
	switch {
	case q.ordered && q.group:
		producer := payments.NewOrderedGroupedProducer(q.db)
		return qgenQueue{"ordered-grouped", producer.SendPaymentBatch, payments.NewOrderedGroupedConsumer(q)}
	case q.ordered:
		return qgenQueue{"ordered", payments.NewOrderedProducer(q.db).SendPaymentBatch, payments.NewOrderedConsumer(q)}
	case q.group:
		return qgenQueue{"grouped", payments.NewGroupedProducer(q.db).SendPaymentBatch, payments.NewGroupedConsumer(q)}
	}
	return qgenQueue{"payments", payments.NewPaymentsProducer(q.db).SendPaymentBatch, payments.NewPaymentsConsumer(q)}
}

var errPlanned = errors.New("planned failure")

// failsOnce picks one order in twenty. It hashes the id, so that the failures are spread irregularly over the batches.
func failsOnce(orderID int64) bool {
	hash := uint64(orderID) * 0x9E3779B97F4A7C15 >> 32
	return hash%20 == 0
}

// HandlePayment writes the charge.
func (q qgen) HandlePayment(ctx context.Context, tx runtime.Tx, p payments.Payment, d runtime.Delivery) error {
	if p.Customer == blockedCustomer {
		return errBlocks
	}
	q.handled(p)
	_, err := tx.ExecContext(ctx, insertCharge, p.OrderID, p.Amount, string(p.Currency))
	if err == nil && q.failing && d.Attempt == 1 && failsOnce(p.OrderID) {
		q.failures.Add(1)
		return errPlanned
	}
	return err
}

func (q qgen) consume(ctx context.Context, handled func(payments.Payment)) error {
	q.handled = handled
	cfg := runtime.Config{Broker: q.db, Store: q.db, Logger: slog.New(slog.DiscardHandler)}
	return runtime.Run(ctx, cfg, q.queue().consumer)
}

func (q qgen) pendingQuery() string {
	if q.ordered {
		// The queue's lane holds the first message of each order key that has any and is not blocked.
		return `SELECT 1 FROM qgen_messages WHERE lane = '` + q.queue().name + `' ORDER BY due_at DESC LIMIT 1`
	}
	return `SELECT 1 FROM qgen_messages ORDER BY seq DESC LIMIT 1`
}

func (q qgen) close() { _ = q.db.Close() }

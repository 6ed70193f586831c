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
	if q.group {
		return payments.NewGroupedProducer(q.db).SendPaymentBatch(ctx, batch)
	}
	return payments.NewPaymentsProducer(q.db).SendPaymentBatch(ctx, batch)
}

var errPlanned = errors.New("planned failure")

// failsOnce picks one order in twenty. It hashes the id, so that the failures are spread irregularly over the batches.
func failsOnce(orderID int64) bool {
	hash := uint64(orderID) * 0x9E3779B97F4A7C15 >> 32
	return hash%20 == 0
}

// HandlePayment writes the charge.
func (q qgen) HandlePayment(ctx context.Context, tx runtime.Tx, p payments.Payment, d runtime.Delivery) error {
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
	consumer := payments.NewPaymentsConsumer(q)
	if q.group {
		consumer = payments.NewGroupedConsumer(q)
	}
	return runtime.Run(ctx, runtime.Config{Broker: q.db, Store: q.db, Logger: slog.New(slog.DiscardHandler)}, consumer)
}

func (qgen) pendingQuery() string { return `SELECT 1 FROM qgen_messages ORDER BY seq DESC LIMIT 1` }

func (q qgen) close() { _ = q.db.Close() }

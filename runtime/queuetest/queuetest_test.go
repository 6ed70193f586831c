package queuetest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/internal/testspec"
	"github.com/qgen-go/qgen/runtime/queuetest"
)

type order = testspec.Order

var (
	ok    = storetest.OK
	equal = storetest.Equal
)

// insert is a correct transactional handler.
func insert(ctx context.Context, tx runtime.Tx, msg order, _ runtime.Delivery) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO charges VALUES ($1)`, msg.ID)
	return err
}

// chargeAndEmail writes a charge, and sends an email with a delay. For order 2 it then fails.
func chargeAndEmail(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
	if err := insert(ctx, tx, msg, d); err != nil {
		return err
	}
	if err := testspec.NewEmailsProducer(tx).SendOrder(ctx, msg, runtime.Delay(3*time.Hour)); err != nil {
		return err
	}
	if msg.ID == 2 {
		return errors.New("declined")
	}
	return nil
}

func TestDuplicatesRetriesAndSends(t *testing.T) {
	q := queuetest.New(t)
	q.DB.MustExec(`CREATE TABLE charges (id INTEGER)`)
	q.Consume(testspec.NewChargesConsumer(testspec.Transactional(chargeAndEmail)))
	charges := testspec.NewChargesProducer(q)

	ok(t, charges.SendOrderBatch(t.Context(), []order{{ID: 1}, {ID: 1}}))
	equal(t, q.Deliver().String(), "done, duplicate")
	equal(t, q.Redeliver().String(), "duplicate")

	ok(t, charges.SendOrder(t.Context(), order{ID: 2}))
	equal(t, q.Advance(89*time.Second).String(), "retry in 30s, retry in 1m0s")
	results := q.Advance(time.Hour)
	equal(t, results.String(), "retry in 2m0s, retry in 4m0s, retry in 8m0s, dead letter (exhausted)")
	equal(t, results[0].Acked(), false)

	last := results[3]
	equal(t, last.Key, "charges:2")
	equal(t, last.Attempt, 6)
	equal(t, last.At, 930*time.Second)
	equal(t, last.Err.Error(), "declined")
	equal(t, last.Acked(), true)

	equal(t, len(q.DeadLetters()), 1)
	equal(t, string(q.DeadLetters()[0].Body), `{"id":2}`)
	equal(t, q.Count(`SELECT COUNT(*) FROM charges`), 1)
	equal(t, queuetest.Sent[order](q, "emails"), []order{{ID: 1}})

	succeed := func(context.Context, order, runtime.Delivery) error { return nil }
	q.Consume(testspec.NewEmailsConsumer(testspec.External(succeed)))
	equal(t, q.Deliver().String(), "")
	equal(t, q.Drain()[0].At, 3*time.Hour)
}

func TestSendsOfTheApplicationsOwnTransaction(t *testing.T) {
	q := queuetest.New(t)

	rolledBack := q.DB.MustBegin()
	ok(t, testspec.NewEmailsProducer(q.Config().Sender(rolledBack)).SendOrder(t.Context(), order{ID: 0}))
	ok(t, rolledBack.Rollback())

	committed := q.DB.MustBegin()
	ok(t, testspec.NewEmailsProducer(q.Config().Sender(committed)).SendOrder(t.Context(), order{ID: 1}))
	ok(t, committed.Commit())

	equal(t, queuetest.Sent[order](q, "emails"), []order{{ID: 1}})
}

func TestARateLimitTakesNoTime(t *testing.T) {
	q := queuetest.New(t)
	q.Consume(testspec.NewTicksConsumer(testspec.Ticks(func(runtime.Delivery) error { return nil })))
	ok(t, testspec.NewTicksProducer(q).SendTickBatch(t.Context(), make([]testspec.Tick, 3)))
	equal(t, q.Deliver().String(), "done, done, done")
}

package queuetest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/internal/testspec"
	"github.com/qgen-go/qgen/runtime/queuetest"
)

// consumeBatches has handle consume the queue batched, and returns the ids of each call so far.
func consumeBatches(q *queuetest.Queues, handle testspec.Transactional) (calls *[][]int64) {
	calls = new([][]int64)
	q.DB.MustExec(`CREATE TABLE charges (id INTEGER)`)
	q.Consume(testspec.NewBatchedConsumer(testspec.Batches(
		func(ctx context.Context, tx runtime.Tx, msgs []order, ds []runtime.Delivery) error {
			var ids []int64
			var errs []error
			for i, msg := range msgs {
				ids = append(ids, msg.ID)
				errs = append(errs, handle(ctx, tx, msg, ds[i]))
			}
			*calls = append(*calls, ids)
			return errors.Join(errs...)
		})))
	return calls
}

func TestABatchHandlerGetsTheMessagesThatAreDue(t *testing.T) {
	q := queuetest.New(t)
	calls := consumeBatches(q, chargeAndEmail)
	batched := testspec.NewBatchedProducer(q)
	ok(t, batched.SendOrderBatch(t.Context(), []order{{ID: 1}, {ID: 2}, {ID: 1}, {ID: 3}}))
	ok(t, batched.SendOrderBatch(t.Context(), []order{{ID: 4}, {ID: 5}}, runtime.Delay(30*time.Second)))

	equal(t, q.Deliver().String(), "done, retry in 30s, duplicate, done")
	equal(t, (*calls)[0], []int64{1, 2, 3})
	equal(t, queuetest.Sent[order](q, "emails"), []order{{ID: 1}, {ID: 3}})

	*calls = nil
	results := q.Advance(30 * time.Second)
	equal(t, results.String(), "done, done, retry in 1m0s")
	equal(t, results[0].At, 30*time.Second)
	equal(t, fmt.Sprint(*calls), "[[4 5] [2]]")
	equal(t, q.Count(`SELECT COUNT(*) FROM charges`), 4)
}

func TestABatchHasAtMostMaxBatchSizeMessages(t *testing.T) {
	q := queuetest.New(t)
	calls := consumeBatches(q, func(context.Context, runtime.Tx, order, runtime.Delivery) error { return nil })
	orders := make([]order, 112)
	for i := range orders {
		orders[i].ID = int64(i)
	}
	ok(t, testspec.NewBatchedProducer(q).SendOrderBatch(t.Context(), orders))
	equal(t, len(q.Deliver()), 112)
	equal(t, []int{len(*calls), len((*calls)[0])}, []int{2, 110})
}

func TestMessagesThatLeaveABatchRunInTheirOrder(t *testing.T) {
	q := queuetest.New(t)
	calls := consumeBatches(q, insert)
	q.Use(func(ctx context.Context, _ runtime.Delivery, next func(context.Context) error) error {
		return next(ctx)
	})
	var want [][]int64
	for id := range int64(20) {
		tenant := runtime.Header("tenant", fmt.Sprint(id))
		ok(t, testspec.NewBatchedProducer(q).SendOrder(t.Context(), order{ID: id}, tenant))
		want = append(want, []int64{id})
	}
	q.Deliver()
	equal(t, *calls, want)
}

func TestAnOrderedBatchHasOneMessageForEachKey(t *testing.T) {
	q := queuetest.New(t)
	var calls [][]testspec.Event
	q.Consume(testspec.NewOrderedBatchedConsumer(testspec.EventBatches(func(msgs []testspec.Event) error {
		calls = append(calls, msgs)
		return nil
	})))
	events := []testspec.Event{{Order: 1}, {Order: 1, Step: 1}, {Order: 2}, {Order: 1, Step: 2}, {Order: 2, Step: 1}}
	ok(t, testspec.NewOrderedBatchedProducer(q).SendEventBatch(t.Context(), events))
	q.Deliver()
	equal(t, fmt.Sprint(calls), "[[{1 0} {2 0}] [{1 1} {2 1}] [{1 2}]]")
}

func TestABreakersProbeIsNoBatch(t *testing.T) {
	q := queuetest.New(t)
	isDown := true
	calls := consumeBatches(q, func(context.Context, runtime.Tx, order, runtime.Delivery) error {
		if isDown {
			return errors.New("the provider is down")
		}
		return nil
	})
	batched := testspec.NewBatchedProducer(q)
	ok(t, batched.SendOrderBatch(t.Context(), []order{{ID: 1}, {ID: 2}, {ID: 3}, {ID: 4}, {ID: 5}}))
	q.Deliver()
	equal(t, q.Paused("batched"), true)

	isDown, *calls = false, nil
	ok(t, batched.SendOrderBatch(t.Context(), []order{{ID: 6}, {ID: 7}, {ID: 8}}))
	equal(t, q.Advance(10*time.Second).String(), "done, done, done")
	equal(t, fmt.Sprint(*calls), "[[6] [7 8]]")
}

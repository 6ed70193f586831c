package queuetest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/internal/testspec"
	"github.com/qgen-go/qgen/runtime/queuetest"
)

type event = testspec.Event

// steps returns an event of one order for each of the numbers.
func steps(order int64, numbers ...int64) (events []event) {
	for _, step := range numbers {
		events = append(events, event{Order: order, Step: step})
	}
	return events
}

// A journal is a handler that records the events for which it has succeeded.
type journal struct {
	broken []event // the events that fail for good
	done   []event
}

func (j *journal) HandleEvent(_ context.Context, _ runtime.Tx, e event, _ runtime.Delivery) error {
	if slices.Contains(j.broken, e) {
		return runtime.Permanent(errors.New("broken"))
	}
	j.done = append(j.done, e)
	return nil
}

func TestAPublishReachesAllSubscribersOrNone(t *testing.T) {
	q := queuetest.New(t)
	publisher := testspec.NewEventsPublisher(q)
	ok(t, publisher.PublishEvent(t.Context(), event{Order: 1, Step: 1}))
	ok(t, publisher.PublishRefund(t.Context(), testspec.Refund{Order: 1, Step: 2}))

	// The copy for ledger is written first.
	q.DB.MustExec(`CREATE TRIGGER refuse BEFORE INSERT ON qgen_messages WHEN NEW.queue = 'refunds'
		BEGIN SELECT RAISE(ABORT, 'refused'); END`)
	if publisher.PublishRefund(t.Context(), testspec.Refund{Order: 1, Step: 3}) == nil {
		t.Error("the publish has succeeded")
	}
	equal(t, queuetest.Sent[event](q, "ledger"), steps(1, 1, 2))
	equal(t, queuetest.Sent[event](q, "refunds"), steps(1, 2))
}

func TestHeadersLastThroughTransactionsRetriesAndRedrives(t *testing.T) {
	q := queuetest.New(t)
	var seen []string
	q.Use(func(ctx context.Context, d runtime.Delivery, next func(context.Context) error) error {
		seen = append(seen, fmt.Sprint(d.Queue, " ", d.Attempt, " ", d.Header("tenant")))
		return next(ctx)
	})
	forward := func(ctx context.Context, tx runtime.Tx, _ order, d runtime.Delivery) error {
		tenant := runtime.Header("Tenant", d.Header("tenant")+"-east")
		return testspec.NewEventsPublisher(tx).PublishRefund(ctx, testspec.Refund{Order: 1, Step: 1}, tenant)
	}
	errs := []error{errors.New("busy"), runtime.Permanent(errors.New("broken")), nil}
	refund := func(context.Context, runtime.Tx, event, runtime.Delivery) (err error) {
		err, errs = errs[0], errs[1:]
		return err
	}
	q.Consume(
		testspec.NewChargesConsumer(testspec.Transactional(forward)),
		testspec.NewRefundsConsumer(testspec.Events(refund)),
	)

	ok(t, testspec.NewChargesProducer(q).SendOrder(t.Context(), order{ID: 1}, runtime.Header("tenant", "north")))
	equal(t, q.Drain().String(), "done, retry in 30s, dead letter (permanent)")
	equal(t, q.DeadLetters()[0].Header["tenant"], "north-east")
	q.Redrive(q.DeadLetters()[0])
	equal(t, q.Drain().String(), "done")

	equal(t, seen, []string{"charges 1 north", "refunds 1 north-east", "refunds 2 north-east", "refunds 1 north-east"})
	equal(t, q.SentHeader("refunds", "TENANT"), []string{"north-east"})
}

func TestSendsKeepTheirOrderWhateverTheyGoThrough(t *testing.T) {
	q := queuetest.New(t)
	tx := q.DB.MustBegin()
	ok(t, testspec.NewOrderedProducer(q.Config().Sender(tx)).SendEventBatch(t.Context(), steps(1, 1)))
	ok(t, tx.Commit())
	ok(t, testspec.NewOrderedProducer(q).SendEventBatch(t.Context(), steps(1, 2, 1)))
	ok(t, testspec.NewOrderedProducer(q.Config()).SendEventBatch(t.Context(), steps(1, 3)))
	equal(t, queuetest.Sent[event](q, "ordered"), steps(1, 1, 2, 1, 3))

	var j journal
	q.Consume(testspec.NewOrderedConsumer(&j))
	equal(t, q.Deliver().String(), "done, done, duplicate, done")
	equal(t, q.Redeliver().String(), "duplicate")
	equal(t, j.done, steps(1, 1, 2, 3))
}

func TestADeadLetterBlocksItsKeyUntilItIsClosed(t *testing.T) {
	q := queuetest.New(t)
	j := journal{broken: slices.Concat(steps(1, 1), steps(2, 1))}
	q.Consume(testspec.NewOrderedConsumer(&j))
	producer := testspec.NewOrderedProducer(q)
	ok(t, producer.SendEventBatch(t.Context(), slices.Concat(steps(3, 1), steps(1, 1, 2), steps(2, 1, 2))))
	equal(t, q.Drain().String(), "done, dead letter (permanent), dead letter (permanent)")
	equal(t, q.Redeliver().String(), "")

	q.Redrive(q.DeadLetters()[0])
	ok(t, producer.SendEventBatch(t.Context(), steps(1, 3)))
	equal(t, q.Drain().String(), "dead letter (permanent)")

	j = journal{}
	q.Redrive(q.DeadLetters()[2])
	q.Drain()
	equal(t, j.done, steps(1, 1, 2, 3))

	j = journal{}
	q.Discard(q.DeadLetters()[1])
	q.Drain()
	equal(t, j.done, steps(2, 2, 1)) // The last is the copy from Redeliver.
}

func TestPackageAdminUnblocksAKeyToo(t *testing.T) {
	q := queuetest.New(t)
	j := journal{broken: steps(1, 1)}
	q.Consume(testspec.NewOrderedConsumer(&j))
	ok(t, testspec.NewOrderedProducer(q).SendEventBatch(t.Context(), steps(1, 1, 2)))
	equal(t, q.Drain().String(), "dead letter (permanent)")

	client, err := admin.New(q.Config().Store)
	ok(t, err)
	_, err = client.Discard(t.Context(), admin.Filter{All: true}, admin.Options{})
	ok(t, err)
	equal(t, q.Drain().String(), "done")
}

func TestAQueueMayContinueAfterADeadLetter(t *testing.T) {
	q := queuetest.New(t)
	j := journal{broken: steps(1, 2)}
	q.Consume(testspec.NewOrderedContinueConsumer(&j))
	ok(t, testspec.NewOrderedContinueProducer(q).SendEventBatch(t.Context(), steps(1, 1, 2, 3)))
	equal(t, q.Drain().String(), "done, dead letter (permanent), done")

	j.broken = nil
	q.Redrive(q.DeadLetters()[0])
	q.Drain()
	equal(t, j.done, steps(1, 1, 3, 2))
}

func TestOrderHoldsUnderEachFault(t *testing.T) {
	events := slices.Concat(steps(1, 1, 2), steps(2, 1, 2), steps(1, 2, 3))

	t.Run("transactional", func(t *testing.T) {
		queuetest.Crash(t, func(t *testing.T) (*queuetest.Queues, func() int) {
			q := queuetest.New(t)
			q.DB.MustExec(`CREATE TABLE steps (id INTEGER, step INTEGER)`)
			// A step that comes before its predecessor has no effect, which Crash reports as lost.
			follow := func(ctx context.Context, tx runtime.Tx, e event, _ runtime.Delivery) error {
				_, err := tx.ExecContext(ctx, `INSERT INTO steps SELECT $1, $2
					WHERE (SELECT COUNT(*) FROM steps WHERE id = $1) = $2 - 1`, e.Order, e.Step)
				return err
			}
			q.Consume(testspec.NewOrderedConsumer(testspec.Events(follow)))
			ok(t, testspec.NewOrderedProducer(q).SendEventBatch(t.Context(), events))
			return q, func() int { return q.Count(`SELECT COUNT(*) FROM steps`) }
		})
	})

	t.Run("external", func(t *testing.T) {
		queuetest.Crash(t, func(t *testing.T) (*queuetest.Queues, func() int) {
			q := queuetest.New(t)
			lastStep := map[int64]int64{}
			follow := func(_ context.Context, e event, _ runtime.Delivery) error {
				if e.Step < lastStep[e.Order] || e.Step > lastStep[e.Order]+1 {
					t.Errorf("%v came after step %d", e, lastStep[e.Order])
				}
				lastStep[e.Order] = e.Step
				return nil
			}
			q.Consume(testspec.NewOrderedCallsConsumer(testspec.ExternalEvents(follow)))
			ok(t, testspec.NewOrderedCallsProducer(q).SendEventBatch(t.Context(), events))
			return q, func() int { return int(lastStep[1] + lastStep[2]) }
		})
	})
}

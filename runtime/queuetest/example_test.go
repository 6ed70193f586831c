package queuetest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	shop "github.com/qgen-go/qgen/runtime/internal/testspec" // In your tests, this is your generated package.
	"github.com/qgen-go/qgen/runtime/queuetest"
)

// Charges is the handler under test.
type Charges struct{}

func (Charges) HandleOrder(ctx context.Context, tx runtime.Tx, msg shop.Order, _ runtime.Delivery) error {
	if msg.ID == 13 {
		return errors.New("the card was declined")
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO charges (order_id) VALUES (?)`, msg.ID); err != nil {
		return err
	}
	return shop.NewEmailsProducer(tx).SendOrder(ctx, msg)
}

// A message that is sent twice is handled once.
func Example() {
	t := new(exampleT) // In a test, this is its *testing.T.
	defer t.end()

	q := queuetest.New(t)
	q.DB.MustExec(`CREATE TABLE charges (order_id INTEGER)`)
	q.Consume(shop.NewChargesConsumer(Charges{}))

	msg := shop.Order{ID: 8812}
	if err := shop.NewChargesProducer(q).SendOrderBatch(t.Context(), []shop.Order{msg, msg}); err != nil {
		t.Fatal(err)
	}

	fmt.Println(q.Deliver())
	fmt.Println("charges:", q.Count(`SELECT COUNT(*) FROM charges`))
	fmt.Println("emails:", len(queuetest.Sent[shop.Order](q, "emails")))
	// Output:
	// done, duplicate
	// charges: 1
	// emails: 1
}

// An hour of retries takes no time.
func ExampleQueues_Advance() {
	t := new(exampleT) // In a test, this is its *testing.T.
	defer t.end()

	q := queuetest.New(t)
	q.Consume(shop.NewChargesConsumer(Charges{}))
	if err := shop.NewChargesProducer(q).SendOrder(t.Context(), shop.Order{ID: 13}); err != nil {
		t.Fatal(err)
	}

	for _, result := range q.Advance(time.Hour) {
		fmt.Printf("at %v: %v\n", result.At, result)
	}
	fmt.Println(q.DeadLetters()[0].LastError)
	// Output:
	// at 0s: retry in 30s
	// at 30s: retry in 1m0s
	// at 1m30s: retry in 2m0s
	// at 3m30s: retry in 4m0s
	// at 7m30s: retry in 8m0s
	// at 15m30s: dead letter (exhausted)
	// the card was declined
}

// Ledger is the handler of a subscriber with order_by. The first attempt at the first step of order 1 fails.
type Ledger struct{}

func (Ledger) HandleEvent(_ context.Context, _ runtime.Tx, msg shop.Event, d runtime.Delivery) error {
	if msg.Order == 1 && msg.Step == 1 && d.Attempt == 1 {
		return errors.New("the ledger is busy")
	}
	return nil
}

func (Ledger) HandleRefund(context.Context, runtime.Tx, shop.Refund, runtime.Delivery) error {
	return nil
}

// The topic events has two subscribers: ledger takes every message in the order of its order, and refunds takes
// only refunds. A retry in ledger holds back the refund of that order, and nothing else.
func Example_topic() {
	t := new(exampleT) // In a test, this is its *testing.T.
	defer t.end()

	q := queuetest.New(t)
	q.Consume(shop.NewLedgerConsumer(Ledger{}))

	events := shop.NewEventsPublisher(q)
	err := errors.Join(
		events.PublishEvent(t.Context(), shop.Event{Order: 1, Step: 1}),
		events.PublishRefund(t.Context(), shop.Refund{Order: 1, Step: 2}, runtime.Header("tenant", "north")),
		events.PublishEvent(t.Context(), shop.Event{Order: 2, Step: 1}),
	)
	if err != nil {
		t.Fatal(err)
	}

	for _, result := range q.Drain() {
		fmt.Printf("at %v: %s: %v\n", result.At, result.Key, result)
	}
	fmt.Println("refunds:", queuetest.Sent[shop.Refund](q, "refunds"), q.SentHeader("refunds", "tenant"))
	// Output:
	// at 0s: ledger/event:1:1: retry in 30s
	// at 0s: ledger/event:2:1: done
	// at 30s: ledger/event:1:1: done
	// at 30s: ledger/refund:1:2: done
	// refunds: [{1 2}] [north]
}

// Crash runs subtests, so this example is the body of a test, and is not run as an example.
func ExampleCrash() {
	var t *testing.T // In a test, this is its argument.

	queuetest.Crash(t, func(t *testing.T) (*queuetest.Queues, func() int) {
		q := queuetest.New(t)
		q.DB.MustExec(`CREATE TABLE charges (order_id INTEGER)`)
		q.Consume(shop.NewChargesConsumer(Charges{}))
		if err := shop.NewChargesProducer(q).SendOrder(t.Context(), shop.Order{ID: 8812}); err != nil {
			t.Fatal(err)
		}
		return q, func() int { return q.Count(`SELECT COUNT(*) FROM charges`) }
	})
}

// An exampleT stands in for a *testing.T, which an example does not get. It has only the methods that the
// examples need.
type exampleT struct {
	testing.TB
	cleanups []func()
}

func (*exampleT) Helper()                  {}
func (*exampleT) Context() context.Context { return context.Background() }
func (*exampleT) Output() io.Writer        { return io.Discard }
func (*exampleT) Fatal(args ...any)        { log.Panic(args...) }
func (t *exampleT) Cleanup(fn func())      { t.cleanups = append(t.cleanups, fn) }

func (t *exampleT) TempDir() string {
	dir, err := os.MkdirTemp("", "queuetest")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (t *exampleT) end() {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}

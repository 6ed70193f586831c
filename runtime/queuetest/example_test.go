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

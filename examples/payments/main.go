// Payments shows a transactional effect on SQLite: a duplicate, a retry and a poison message.
// Every number that it prints is read from the database, or counted at the broker.
package main

//go:generate go tool qgen generate queues.yaml

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()

	dir, err := os.MkdirTemp("", "qgen-payments")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	db, err := sqlite.Open(ctx, filepath.Join(dir, "shop.db"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	const schema = `CREATE TABLE charges (order_id INTEGER, amount INTEGER, currency TEXT)`
	if _, err := db.Pool().ExecContext(ctx, schema); err != nil {
		return err
	}

	for _, scenario := range scenarios {
		_, _ = fmt.Fprintln(out, scenario.title)
		if err := scenario.send(ctx, NewPaymentsProducer(db)); err != nil {
			return err
		}
		if err := consumeAndReport(ctx, db, out); err != nil {
			return err
		}
	}
	return nil
}

var scenarios = []struct {
	title string
	send  func(context.Context, PaymentsProducer) error
}{
	{"One payment, sent twice", sendDuplicate},
	{"A charge that fails once, after its write", sendFlakyOrder},
	{"A poison message", sendInvalidBody},
}

func sendDuplicate(ctx context.Context, payments PaymentsProducer) error {
	msg := ChargeRequested{OrderID: 8812, Amount: 4200, Currency: CurrencyEUR}
	if err := payments.SendChargeRequested(ctx, msg); err != nil {
		return err
	}
	return payments.SendChargeRequested(ctx, msg)
}

func sendFlakyOrder(ctx context.Context, payments PaymentsProducer) error {
	return payments.SendChargeRequested(ctx, ChargeRequested{OrderID: flakyOrder, Amount: 990, Currency: CurrencyUSD})
}

func sendInvalidBody(ctx context.Context, payments PaymentsProducer) error {
	return payments.SendRaw(ctx, []byte(`{"order_id": 8814, "amount": "lots", "currency": "EUR"}`))
}

// consumeAndReport runs the consumer until the queue is empty, and prints what that changed.
func consumeAndReport(ctx context.Context, db *sqlite.DB, out io.Writer) error {
	before, err := countRows(ctx, db)
	if err != nil {
		return err
	}

	consuming, stop := context.WithCancel(ctx)
	defer stop()
	counter := &countingDB{DB: db, out: out, onEmpty: stop}
	cfg := runtime.Config{
		Broker:       counter, // A real program passes db itself, as both the Broker and the Store.
		Store:        counter,
		OnDeadLetter: counter.alert,
		Logger:       slog.New(slog.DiscardHandler),
	}
	if err := runtime.Run(consuming, cfg, NewPaymentsConsumer(Payments{})); err != nil {
		return err
	}

	after, err := countRows(ctx, db)
	if err != nil {
		return err
	}
	return counter.report(before, after)
}

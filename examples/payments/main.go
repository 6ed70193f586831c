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
	if _, err := db.Pool().ExecContext(ctx, `CREATE TABLE charges (order_id INTEGER, amount INTEGER, currency TEXT)`); err != nil {
		return err
	}

	payments := NewPaymentsProducer(db)
	payment := ChargeRequested{OrderID: 8812, Amount: 4200, Currency: CurrencyEUR}
	scenes := []struct {
		title string
		send  func() error
	}{
		{"One payment, sent twice", func() error {
			return errors.Join(payments.SendChargeRequested(ctx, payment), payments.SendChargeRequested(ctx, payment))
		}},
		{"A charge that fails once, after its write", func() error {
			return payments.SendChargeRequested(ctx, ChargeRequested{OrderID: flakyOrder, Amount: 990, Currency: CurrencyUSD})
		}},
		{"A poison message", func() error {
			return payments.SendRaw(ctx, []byte(`{"order_id": 8814, "amount": "lots", "currency": "EUR"}`))
		}},
	}

	meter := &meter{DB: db, out: out}
	for _, scene := range scenes {
		_, _ = fmt.Fprintln(out, scene.title)
		if err := scene.send(); err != nil {
			return err
		}
		err := meter.untilEmpty(ctx, func(ctx context.Context) error {
			return runtime.Run(ctx, runtime.Config{
				Broker: meter, Store: meter, // a real program passes db itself
				OnDeadLetter: meter.alert,
				Logger:       slog.New(slog.DiscardHandler),
			}, NewPaymentsConsumer(Payments{}))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

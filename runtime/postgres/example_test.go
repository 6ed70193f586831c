package postgres_test

import (
	"context"
	"os"
	"os/signal"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/internal/acceptance/payments" // the code that qgen has generated from a spec
	"github.com/qgen-go/qgen/runtime/postgres"
)

// Charges handles the queue payments.
type Charges struct{}

// HandleChargeRequested writes through tx, so the row commits together with the claim on the message's key.
func (Charges) HandleChargeRequested(
	ctx context.Context, tx runtime.Tx, msg payments.ChargeRequested, _ runtime.Delivery,
) error {
	// Pgx gives tx the methods of pgx. Without it, tx has those of database/sql and sqlx.
	_, err := postgres.Pgx(tx).Exec(ctx, "INSERT INTO charges VALUES ($1, $2)", msg.OrderID, msg.Amount)
	return err
}

// One database is the broker and the store. The consumer runs until the process is interrupted.
func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	db, err := postgres.Open(ctx, "postgres://shop@localhost/shop")
	if err != nil {
		panic(err)
	}
	defer func() { _ = db.Close() }()

	producer := payments.NewPaymentsProducer(db)
	if err := producer.SendChargeRequested(ctx, payments.ChargeRequested{OrderID: 7, Amount: 1200}); err != nil {
		panic(err)
	}

	cfg := runtime.Config{Broker: db, Store: db}
	if err := runtime.Run(ctx, cfg, payments.NewPaymentsConsumer(Charges{})); err != nil {
		panic(err)
	}
}

// A message that is sent in the application's own transaction is delivered only if that commits.
func ExampleNew() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, "postgres://shop@localhost/shop")
	if err != nil {
		panic(err)
	}
	defer pool.Close()
	db, err := postgres.New(ctx, pool)
	if err != nil {
		panic(err)
	}
	defer func() { _ = db.Close() }()

	cfg := runtime.Config{Broker: db, Store: db}
	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "INSERT INTO orders (id) VALUES (7)"); err != nil {
			return err
		}
		producer := payments.NewPaymentsProducer(cfg.Sender(tx))
		return producer.SendChargeRequested(ctx, payments.ChargeRequested{OrderID: 7, Amount: 1200})
	})
	if err != nil {
		panic(err)
	}
}

package jetstream_test

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/nats-io/nats.go"

	"github.com/qgen-go/qgen/golden/shop"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/jetstream"
	"github.com/qgen-go/qgen/runtime/postgres"
)

// charges handles the queue payments. Package shop is what qgen has generated from the spec.
type charges struct{}

func (charges) HandleChargeRequested(
	ctx context.Context, tx runtime.Tx, msg shop.ChargeRequested, _ runtime.Delivery,
) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO charges (order_id, amount) VALUES ($1, $2)`, msg.OrderID, msg.Amount)
	return err
}

// JetStream carries the messages, and the application's database holds the claims and the dead letters.
func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	broker, err := jetstream.Open(ctx, os.Getenv("NATS_URL"))
	if err != nil {
		panic(err)
	}
	defer func() { _ = broker.Close() }()
	db, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		panic(err)
	}
	defer func() { _ = db.Close() }()

	// The first send creates the stream qgen-payments.
	charge := shop.ChargeRequested{OrderID: 8812, Amount: 4200, Currency: shop.CurrencyEUR}
	if err := shop.NewPaymentsProducer(broker).SendChargeRequested(ctx, charge); err != nil {
		panic(err)
	}

	// Run consumes until the program is interrupted.
	cfg := runtime.Config{Broker: broker, Store: db}
	if err := runtime.Run(ctx, cfg, shop.NewPaymentsConsumer(charges{})); err != nil {
		log.Print(err)
	}
}

// For credentials or TLS files, connect with package nats. The application then owns the connection, and closes it.
func ExampleNew() {
	conn, err := nats.Connect(os.Getenv("NATS_URL"), nats.UserCredentials("shop.creds"), nats.MaxReconnects(-1))
	if err != nil {
		panic(err)
	}
	defer conn.Close()

	broker, err := jetstream.New(context.Background(), conn,
		jetstream.WithReplicas(3),
		jetstream.WithQueueNames(func(queue string) string { return queue + "-staging" }))
	if err != nil {
		panic(err)
	}
	defer func() { _ = broker.Close() }()
}

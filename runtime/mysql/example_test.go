package mysql_test

import (
	"context"
	"database/sql"
	"os"
	"os/signal"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/internal/acceptance/payments" // the code that qgen has generated from a spec
	"github.com/qgen-go/qgen/runtime/mysql"
)

// Charges handles the queue payments.
type Charges struct{}

// HandleChargeRequested writes through tx, so the row commits together with the claim on the message's key.
func (Charges) HandleChargeRequested(
	ctx context.Context, tx runtime.Tx, msg payments.ChargeRequested, _ runtime.Delivery,
) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO charges VALUES (?, ?)", msg.OrderID, msg.Amount)
	return err
}

// One database is the broker and the store. The consumer runs until the process is interrupted.
func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	db, err := mysql.Open(ctx, "shop:password@tcp(localhost:3306)/shop")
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

// The application's own pool can be shared with qgen.
func ExampleNew() {
	pool, err := sql.Open("mysql", "shop:password@tcp(localhost:3306)/shop")
	if err != nil {
		panic(err)
	}
	defer func() { _ = pool.Close() }()
	pool.SetMaxOpenConns(20) // Set the limit first, so that handlers leave two connections free.

	db, err := mysql.New(context.Background(), pool)
	if err != nil {
		panic(err)
	}
	defer func() { _ = db.Close() }()
}

package sqlite_test

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/internal/acceptance/payments" // the code that qgen has generated from a spec
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// Charges handles the queue payments. It calls Done after each message, to end the example.
type Charges struct{ Done func() }

// HandleChargeRequested writes through tx, so the row commits together with the claim on the message's key.
func (c Charges) HandleChargeRequested(
	ctx context.Context, tx runtime.Tx, msg payments.ChargeRequested, _ runtime.Delivery,
) error {
	defer c.Done()
	_, err := tx.ExecContext(ctx, "INSERT INTO charges VALUES (?, ?)", msg.OrderID, msg.Amount)
	return err
}

// One database is the broker, the store, and the home of the application's own tables.
func Example() {
	ctx := context.Background()
	db, err := sqlite.Open(ctx, ":memory:")
	if err != nil {
		panic(err)
	}
	defer func() { _ = db.Close() }()
	db.Pool().MustExecContext(ctx, "CREATE TABLE charges (order_id INTEGER, amount INTEGER)")

	producer := payments.NewPaymentsProducer(db)
	if err := producer.SendChargeRequested(ctx, payments.ChargeRequested{OrderID: 7, Amount: 1200}); err != nil {
		panic(err)
	}

	running, stop := context.WithCancel(ctx)
	defer stop()
	consumer := payments.NewPaymentsConsumer(Charges{Done: stop})
	if err := runtime.Run(running, runtime.Config{Broker: db, Store: db}, consumer); err != nil {
		panic(err)
	}

	var amount int
	if err := db.Pool().GetContext(ctx, &amount, "SELECT amount FROM charges WHERE order_id = 7"); err != nil {
		panic(err)
	}
	fmt.Println("charged", amount)
	// Output: charged 1200
}

// An application that runs its own migrations applies the script of Schema with them.
func ExampleWithoutMigrations() {
	ctx := context.Background()
	pool, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		panic(err)
	}
	defer func() { _ = pool.Close() }()
	pool.SetMaxOpenConns(1) // Each connection to ":memory:" would be a database of its own.

	_, err = sqlite.New(ctx, pool, sqlite.WithoutMigrations())
	fmt.Println("opens without the tables:", err == nil)

	if _, err := pool.ExecContext(ctx, sqlite.Schema()); err != nil {
		panic(err)
	}
	_, err = sqlite.New(ctx, pool, sqlite.WithoutMigrations())
	fmt.Println("opens with them:", err == nil)
	// Output:
	// opens without the tables: false
	// opens with them: true
}

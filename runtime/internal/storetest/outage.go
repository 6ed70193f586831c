package storetest

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/acceptance/payments"
)

// A warningCounter is a log handler that counts the warnings and errors of the runtime.
type warningCounter struct{ count *atomic.Int64 }

func (c warningCounter) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}
func (c warningCounter) WithAttrs([]slog.Attr) slog.Handler { return c }
func (c warningCounter) WithGroup(string) slog.Handler      { return c }

func (c warningCounter) Handle(context.Context, slog.Record) error {
	c.count.Add(1)
	return nil
}

// Outage takes a server down twice while payments are sent and consumed. Each time, the server stays down
// until the runtime has failed more often than a message has attempts. One Run must make every charge once.
func Outage(t *testing.T, broker driver.Broker, store DB, down, up func()) {
	const (
		rounds         = 3
		ordersPerRound = 500
		orders         = rounds * ordersPerRound
	)
	ctx := t.Context()
	store.Pool().MustExecContext(ctx, "CREATE TABLE charges (order_id BIGINT)")
	count := func(what string) (n int) {
		_ = store.Pool().GetContext(ctx, &n, "SELECT "+what) // It fails if the pool holds a dead connection.
		return n
	}
	var warnings atomic.Int64
	stop := startCharging(t, runtime.Config{
		Broker: broker,
		Store:  store,
		Lease:  4 * time.Second,
		Logger: slog.New(warningCounter{&warnings}),
	})
	defer stop()

	producer := payments.NewPaymentsProducer(broker)
	for round := range rounds {
		sentBefore := round * ordersPerRound
		var msgs []payments.ChargeRequested
		for i := range ordersPerRound {
			msgs = append(msgs, payments.ChargeRequested{OrderID: int64(sentBefore + i), Amount: 1})
		}
		Eventually(t, "a send is confirmed", func() bool { return producer.SendChargeRequestedBatch(ctx, msgs) == nil })
		if round == rounds-1 {
			break
		}

		Eventually(t, "charges are made", func() bool { return count("COUNT(*) FROM charges") > sentBefore })
		warningsBefore := warnings.Load()
		down()
		Eventually(t, "the runtime notices", func() bool { return warnings.Load() > warningsBefore+6 })
		up()
	}
	Eventually(t, "all is charged", func() bool { return count("COUNT(DISTINCT order_id) FROM charges") == orders })
	stop()

	charges := count("COUNT(*) FROM charges")
	letters := count("COUNT(*) FROM qgen_dead_letters")
	if charges != orders || letters != 0 {
		t.Errorf("%d charges for %d orders, and %d dead letters", charges, orders, letters)
	}
}

// startCharging runs a consumer that inserts a row into the table charges for each order. The function
// that it returns stops the consumer, and waits for it.
func startCharging(t *testing.T, cfg runtime.Config) (stop func()) {
	charge := func(ctx context.Context, tx runtime.Tx, msg payments.ChargeRequested, _ runtime.Delivery) error {
		_, err := tx.ExecContext(ctx, tx.Rebind("INSERT INTO charges VALUES (?)"), msg.OrderID)
		return err
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		err := runtime.Run(ctx, cfg, payments.NewPaymentsConsumer(Handler(charge)))
		if err != nil || ctx.Err() == nil {
			t.Errorf("Run ended: %v", err)
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

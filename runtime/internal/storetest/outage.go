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

// complaints counts what the runtime says it cannot do.
type complaints struct {
	slog.Handler
	n *atomic.Int64
}

func (c complaints) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (c complaints) Handle(context.Context, slog.Record) error        { c.n.Add(1); return nil }
func (c complaints) WithAttrs([]slog.Attr) slog.Handler               { return c }

// Eventually waits for something that has no event, such as another process's work.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for tick, deadline := time.Tick(20*time.Millisecond), time.Now().Add(3*time.Minute); !holds(); <-tick {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

// Outage takes a server down twice while payments are sent and consumed, each time until the
// runtime has failed more often than a message has attempts. One Run must make every charge once.
func Outage(t *testing.T, broker driver.Broker, store DB, down, up func()) {
	const orders = 1500
	ctx, stop := context.WithCancel(t.Context())
	store.Pool().MustExecContext(ctx, "CREATE TABLE charges (order_id BIGINT)")
	count := func(what string) (n int) {
		_ = store.Pool().GetContext(ctx, &n, "SELECT "+what) // the pool may hold a dead connection
		return n
	}
	var failures atomic.Int64
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	wg.Go(func() {
		err := runtime.Run(ctx, runtime.Config{Broker: broker, Store: store, Lease: 4 * time.Second, Logger: slog.New(complaints{n: &failures})},
			payments.NewPaymentsConsumer(Handler(func(ctx context.Context, tx runtime.Tx, msg payments.ChargeRequested, _ runtime.Delivery) error {
				_, err := tx.ExecContext(ctx, tx.Rebind("INSERT INTO charges VALUES (?)"), msg.OrderID)
				return err
			})))
		if err != nil || ctx.Err() == nil {
			t.Errorf("Run ended: %v", err)
		}
	})

	producer := payments.NewPaymentsProducer(broker)
	for part := range 3 {
		var msgs []payments.ChargeRequested
		for i := range orders / 3 {
			msgs = append(msgs, payments.ChargeRequested{OrderID: int64(part*orders + i), Amount: 1})
		}
		Eventually(t, "a send is confirmed", func() bool { return producer.SendChargeRequestedBatch(ctx, msgs) == nil })
		if part < 2 {
			Eventually(t, "charges are made", func() bool { return count("COUNT(*) FROM charges") > part*orders/3 })
			before := failures.Load()
			down()
			Eventually(t, "the runtime notices", func() bool { return failures.Load() > before+6 })
			up()
		}
	}
	Eventually(t, "all is charged", func() bool { return count("COUNT(DISTINCT order_id) FROM charges") == orders })
	stop()
	wg.Wait()
	ctx = t.Context()
	if charges, letters := count("COUNT(*) FROM charges"), count("COUNT(*) FROM qgen_dead_letters"); charges != orders || letters != 0 {
		t.Errorf("%d charges for %d orders, and %d dead letters", charges, orders, letters)
	}
}

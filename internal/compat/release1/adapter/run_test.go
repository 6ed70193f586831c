package adapter_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/qgen-go/qgen/internal/compat/release1/shop"
	"github.com/qgen-go/qgen/runtime"
)

// flakyPayments fails each first attempt after its write, and then refuses order 2 for good.
type flakyPayments struct{}

func (flakyPayments) HandleChargeRequested(
	ctx context.Context, tx runtime.Tx, msg shop.ChargeRequested, d runtime.Delivery,
) error {
	switch err := (shop.Payments{}).HandleChargeRequested(ctx, tx, msg, d); {
	case err != nil:
		return err
	case d.Attempt == 1:
		return runtime.RetryAfter(0, errors.New("busy"))
	case msg.OrderID == 2:
		return runtime.Permanent(errors.New("refused"))
	}
	return nil
}

// The conformance suite wraps the adapter in types that have the later interfaces. Here the runtime
// gets it as an application passes it.
func TestRunOnTheAdapterItself(t *testing.T) {
	broker, store := create(t), create(t)
	store.Pool.MustExec(`CREATE TABLE charges (order_id, amount, currency)`)
	cfg := runtime.Config{Broker: broker, Store: store, Logger: slog.New(slog.DiscardHandler)}
	for _, order := range []int64{1, 1, 2} {
		msg := shop.ChargeRequested{OrderID: order, Amount: 1, Currency: shop.CurrencyEUR}
		if err := shop.NewPaymentsProducer(cfg).SendChargeRequested(t.Context(), msg); err != nil {
			t.Fatal(err)
		}
	}

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	go func() {
		defer stop()
		// In the end the broker holds only the message that the handler sent through the outbox.
		const query = `SELECT COUNT(*) = 1 AND MIN(lane) = 'cache' FROM messages`
		for finished := false; !finished; time.Sleep(10 * time.Millisecond) {
			if broker.Pool.GetContext(ctx, &finished, query) != nil {
				return
			}
		}
	}()
	if err := runtime.Run(ctx, cfg, shop.NewPaymentsConsumer(flakyPayments{})); err != nil {
		t.Fatal(err)
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		t.Error("the queue did not drain, or the outbox was not relayed")
	}

	var got string
	const query = `SELECT (SELECT group_concat(order_id) FROM charges) || ' ' || group_concat(key) FROM letters`
	err := store.Pool.Get(&got, query)
	if want := "1 payments:2"; got != want || err != nil {
		t.Errorf("the charges and the dead letters are %q, want %q (error: %v)", got, want, err)
	}
}

package worker_test

import (
	"context"

	"github.com/qgen-go/qgen/golden/shop"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/worker"
)

// payments handles the queue payments. Package shop is what qgen has generated from the spec.
type payments struct{}

func (payments) HandleChargeRequested(
	ctx context.Context, tx runtime.Tx, msg shop.ChargeRequested, _ runtime.Delivery,
) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO charges (order_id, amount) VALUES (?, ?)`, msg.OrderID, msg.Amount)
	return err
}

// This is the main function of a Worker that puts the body of each HTTP request on a queue, and consumes that queue.
func ExampleServe() {
	worker.Serve(func(ctx context.Context, env worker.Env) (worker.App, error) {
		db, err := env.D1(ctx, "DB")
		if err != nil {
			return worker.App{}, err
		}
		cfg := runtime.Config{Broker: env.Queues(), Store: db}

		return worker.App{
			Config:    cfg,
			Consumers: []runtime.Consumer{shop.NewPaymentsConsumer(payments{})},
			Fetch: func(ctx context.Context, r worker.Request) (worker.Response, error) {
				err := shop.NewPaymentsProducer(cfg).SendRaw(ctx, r.Body)
				return worker.Response{Status: 202}, err
			},
		}, nil
	})
}

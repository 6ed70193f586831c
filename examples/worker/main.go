//go:build js && wasm

package main

import (
	"context"
	"log/slog"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/worker"
)

func main() {
	worker.Serve(func(ctx context.Context, env worker.Env) (worker.App, error) {
		db, err := env.D1(ctx, "DB")
		return worker.App{
			Config: runtime.Config{
				Broker: env.Queues(), Store: db,
				OnDeadLetter: func(ctx context.Context, d runtime.DeadLetter) error {
					slog.ErrorContext(ctx, "page someone", "queue", d.Queue, "reason", d.Reason)
					return nil
				},
			},
			Consumers: []runtime.Consumer{NewOrderEventsConsumer(OrderEvents{}), NewPicksConsumer(Picks{env})},
			Fetch: func(ctx context.Context, r worker.Request) (worker.Response, error) {
				return webhook(ctx, env, r)
			},
		}, err
	})
}

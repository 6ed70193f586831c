//go:build js && wasm

package main

import (
	"context"
	"log/slog"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/worker"
)

func main() {
	worker.Serve(newApp)
}

// newApp connects the consumers and the webhook to the Worker's bindings.
func newApp(ctx context.Context, env worker.Env) (worker.App, error) {
	db, err := env.D1(ctx, "DB")
	if err != nil {
		return worker.App{}, err
	}

	return worker.App{
		Config: runtime.Config{Broker: env.Queues(), Store: db, OnDeadLetter: alert},
		Consumers: []runtime.Consumer{
			NewOrderEventsConsumer(OrderEvents{}),
			NewPicksConsumer(Picks{env: env}),
		},
		Fetch: func(ctx context.Context, r worker.Request) (worker.Response, error) {
			return webhook(ctx, env, r)
		},
	}, nil
}

// alert is called for each dead letter. A real Worker would page someone here.
func alert(ctx context.Context, d runtime.DeadLetter) error {
	slog.ErrorContext(ctx, "page someone", "queue", d.Queue, "reason", d.Reason)
	return nil
}

//go:build js && wasm

package main

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/worker"
)

func main() { worker.Serve(setup) }

// setup reads the variables that a test can set: STORE chooses the store, SERIAL runs one handler at a time,
// GROUPS sets OnDeadLetterGroup, MIDDLEWARE adds middleware, and ORDERED adds the consumer of a queue with order_by.
// SCHEDULED adds that of a queue with a schedule, and if it is "rival", each tick is sent by a rival first.
func setup(ctx context.Context, env worker.Env) (worker.App, error) {
	db, err := openStore(ctx, env)
	if err != nil {
		return worker.App{}, err
	}
	cfg := runtime.Config{
		Broker: env.Queues(),
		Store:  db,
		Logger: slog.New(slog.DiscardHandler),
		OnDeadLetter: func(ctx context.Context, d runtime.DeadLetter) error {
			_, err := db.Pool().ExecContext(ctx, `INSERT INTO alerts VALUES (?, ?)`, d.Reason, d.Body)
			return err
		},
	}
	if env.Var("GROUPS") != "" {
		cfg.OnDeadLetterGroup = func(ctx context.Context, g runtime.DeadLetterGroup) error {
			summary := fmt.Sprintf("%d %s, %d open", g.Count, g.Example.Reason, g.Open)
			_, err := db.Pool().ExecContext(ctx, `INSERT INTO alerts VALUES ('group', ?)`, summary)
			return err
		}
	}
	if env.Var("SERIAL") != "" {
		cfg.Workers = 1
	}
	if env.Var("MIDDLEWARE") != "" {
		cfg.Middleware = []runtime.Middleware{middleware}
	}

	app := worker.App{
		Config: cfg,
		Consumers: []runtime.Consumer{
			NewPaymentsConsumer(payments{}),
			NewEmailsConsumer(emails{}),
			NewTicksConsumer(ticks{}),
			NewOnceConsumer(payments{}),
			NewGuardedConsumer(payments{}),
			NewHourlyConsumer(payments{}),
			NewSingleConsumer(payments{}),
			NewProductsConsumer(products{db: db}),
			NewPatientConsumer(payments{}),
			NewCallsConsumer(calls{}),
			NewBulkConsumer(bulk{}),
			NewCatalogConsumer(products{db: db}),
			NewInvoicesConsumer(payments{}),
			NewParcelsConsumer(payments{}),
		},
		Fetch: routes{env: env, db: db, cfg: cfg}.serve,
	}
	if env.Var("ORDERED") != "" {
		app.Consumers = append(app.Consumers, NewLedgerConsumer(payments{}))
	}
	if mode := env.Var("SCHEDULED"); mode != "" {
		app.Consumers = append(app.Consumers, NewYearlyConsumer(yearly{}))
		if mode == "rival" {
			app.Config.Observer = rival{cfg: cfg}
		}
	}
	return app, nil
}

func openStore(ctx context.Context, env worker.Env) (*worker.DB, error) {
	if env.Var("STORE") == "object" {
		return env.DurableObject(ctx, "OBJECTS", "store")
	}
	return env.D1(ctx, "DB")
}

// Billing writes a receipt for each order that is paid.
//
//	DATABASE=events.db go run .
package main

//go:generate go tool qgen generate ../queues.yaml --out . --queue billing

import (
	"context"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	db, err := sqlite.Open(ctx, os.Getenv("DATABASE"))
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	if _, err := db.Pool().ExecContext(ctx, schema); err != nil {
		return err
	}

	cfg := runtime.Config{
		Broker:     db,
		Store:      db,
		Scope:      "billing",
		Middleware: []runtime.Middleware{withTenant},
		// At the debug level, qgen logs how each delivery ends.
		Logger: slog.New(slog.NewJSONHandler(os.Stdout, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	return runtime.Run(ctx, cfg, NewBillingConsumer(Billing{}))
}

// Shop takes an order's webhooks over HTTP, and publishes them to the topic orders.
//
//	DATABASE=events.db ADDRESS=127.0.0.1:8080 go run .
package main

//go:generate go tool qgen generate ../queues.yaml --out . --handlers none

import (
	"cmp"
	"context"
	"errors"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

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

	cfg := runtime.Config{
		Broker: db,
		Store:  db,
		Scope:  "shop",
		Logger: slog.New(slog.NewJSONHandler(os.Stdout, nil)),
	}
	return serve(ctx, cfg)
}

// serve takes webhooks until ctx ends.
func serve(ctx context.Context, cfg runtime.Config) error {
	address := cmp.Or(os.Getenv("ADDRESS"), "127.0.0.1:0") // With port 0, the system picks a free one.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	cfg.Logger.InfoContext(ctx, "listening", "address", listener.Addr().String())

	mux := http.NewServeMux()
	mux.Handle("POST /webhooks/{tenant}", publishWebhook(NewOrdersPublisher(cfg), cfg.Logger))
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(listener)
		stop() // If the server fails, Run stops too.
	}()

	// Without consumers, Run only relays the outbox. That is needed once the broker is not the store.
	runErr := runtime.Run(ctx, cfg)
	shutdownErr := server.Shutdown(context.WithoutCancel(ctx))
	serveErr := <-served
	if errors.Is(serveErr, http.ErrServerClosed) {
		serveErr = nil
	}
	return errors.Join(runErr, shutdownErr, serveErr)
}

// Orders is an HTTP service on PostgreSQL whose orders reach consumer processes through JetStream.
//
//	export DATABASE_URL=postgres://… NATS_URL=nats://…
//	go run ./examples/orders serve &
//	go run ./examples/orders consume &
//	go run ./examples/orders consume &
//	curl -d item=book 127.0.0.1:8080/orders
package main

//go:generate go tool qgen generate queues.yaml

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/jetstream"
	"github.com/qgen-go/qgen/runtime/postgres"
)

const schema = `
	CREATE TABLE IF NOT EXISTS orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, item text NOT NULL);
	CREATE TABLE IF NOT EXISTS shipments (order_id bigint NOT NULL, process int NOT NULL)`

func main() {
	if len(os.Args) != 2 || os.Args[1] != "serve" && os.Args[1] != "consume" || os.Getenv("DATABASE_URL") == "" || os.Getenv("NATS_URL") == "" {
		log.Fatal("usage: DATABASE_URL=postgres://… NATS_URL=nats://… orders serve|consume")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(role string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	db, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	broker, err := jetstream.Open(ctx, os.Getenv("NATS_URL"),
		jetstream.WithQueueNames(func(queue string) string { return os.Getenv("QUEUE_PREFIX") + queue }))
	if err != nil {
		return err
	}
	defer func() { _ = broker.Close() }()
	cfg := runtime.Config{Broker: broker, Store: db}

	if role == "consume" {
		fmt.Println("consuming")
		return runtime.Run(ctx, cfg, NewOrdersConsumer(Orders{}))
	}

	if _, err := db.PgxPool().Exec(ctx, schema); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cmp.Or(os.Getenv("ADDRESS"), "127.0.0.1:8080"))
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /orders", placeOrder(db.PgxPool(), cfg))
	server, served := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}, make(chan error, 1)
	go func() { served <- server.Serve(listener); stop() }()
	fmt.Println("listening on", listener.Addr())

	err = runtime.Run(ctx, cfg) // without consumers, it only relays the outbox
	err = errors.Join(err, server.Shutdown(context.WithoutCancel(ctx)))
	if serveErr := <-served; !errors.Is(serveErr, http.ErrServerClosed) {
		return errors.Join(err, serveErr)
	}
	return err
}

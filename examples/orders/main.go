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

const usage = "usage: DATABASE_URL=postgres://… NATS_URL=nats://… orders serve|consume"

// roles are the two kinds of process, by the argument that starts them.
var roles = map[string]role{"serve": serve, "consume": consume}

// A role is the work of one process. It returns once ctx has ended.
type role func(ctx context.Context, db *postgres.DB, cfg runtime.Config) error

func main() {
	hasServers := os.Getenv("DATABASE_URL") != "" && os.Getenv("NATS_URL") != ""
	if len(os.Args) != 2 || roles[os.Args[1]] == nil || !hasServers {
		log.Fatal(usage)
	}
	if err := run(roles[os.Args[1]]); err != nil {
		log.Fatal(err)
	}
}

// run connects to the database and the broker, and does the work of a role until a signal ends it.
func run(work role) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	db, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()

	addPrefix := func(queue string) string { return os.Getenv("QUEUE_PREFIX") + queue }
	broker, err := jetstream.Open(ctx, os.Getenv("NATS_URL"), jetstream.WithQueueNames(addPrefix))
	if err != nil {
		return err
	}
	defer func() { _ = broker.Close() }()

	return work(ctx, db, runtime.Config{Broker: broker, Store: db})
}

// consume books a shipment for each order.
func consume(ctx context.Context, _ *postgres.DB, cfg runtime.Config) error {
	fmt.Println("consuming")
	return runtime.Run(ctx, cfg, NewOrdersConsumer(Orders{}))
}

// serve takes orders over HTTP, and relays their messages from the outbox to JetStream.
func serve(ctx context.Context, db *postgres.DB, cfg runtime.Config) error {
	if _, err := db.PgxPool().Exec(ctx, schema); err != nil {
		return err
	}
	address := cmp.Or(os.Getenv("ADDRESS"), "127.0.0.1:8080")
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}

	mux := http.NewServeMux()
	mux.Handle("POST /orders", placeOrder(db.PgxPool(), cfg))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(listener)
		stop() // If the server fails, the relay stops too.
	}()
	fmt.Println("listening on", listener.Addr())

	runErr := runtime.Run(ctx, cfg) // Without consumers, Run only relays the outbox.
	shutdownErr := server.Shutdown(context.WithoutCancel(ctx))
	serveErr := <-served
	if errors.Is(serveErr, http.ErrServerClosed) {
		serveErr = nil
	}
	return errors.Join(runErr, shutdownErr, serveErr)
}

// Service is an application that was written against the first release. The tests build it twice:
// with that release, and with today's generator and runtime.
//
//	service [FLAGS] consume   runs the handlers until standard input closes
//	service [FLAGS] send      sends the charges that standard input holds as JSON
//	service [FLAGS] fill      leaves a row of each kind in an empty database, for a dump
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/jetstream"
	"github.com/qgen-go/qgen/runtime/mysql"
	"github.com/qgen-go/qgen/runtime/postgres"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

var (
	build   = flag.String("build", "release", "the name under which effects are recorded")
	store   = flag.String("store", "sqlite", "sqlite, postgres or mysql")
	dsn     = flag.String("db", "", "the database")
	natsURL = flag.String("nats", "", "the broker's URL; by default the database is the broker")
	prefix  = flag.String("prefix", "", "what the names of the queues start with on NATS")
)

type database interface {
	driver.Broker
	driver.Store
	Pool() *sqlx.DB
	Close() error
}

func main() {
	flag.Parse()
	if err := run(context.Background(), flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, command string) (err error) {
	db, err := open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	cfg := runtime.Config{Broker: db, Store: db, Workers: 2, Lease: 10 * time.Second}
	if *natsURL != "" {
		rename := jetstream.WithQueueNames(func(queue string) string { return *prefix + queue })
		broker, err := jetstream.Open(ctx, *natsURL, rename)
		if err != nil {
			return err
		}
		defer func() { _ = broker.Close() }()
		cfg.Broker = broker
	}

	switch command {
	case "consume":
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			stop()
		}()
		return consume(ctx, cfg)
	case "send":
		return send(ctx, cfg, db.Pool())
	case "fill":
		return fill(ctx, cfg, db)
	}
	return fmt.Errorf("unknown command %q; want consume, send or fill", command)
}

func open(ctx context.Context) (database, error) {
	switch *store {
	case "postgres":
		return postgres.Open(ctx, *dsn+"&pool_max_conns=6")
	case "mysql":
		return mysql.Open(ctx, *dsn)
	}
	return sqlite.Open(ctx, *dsn)
}

// send passes an even order straight to the broker, and an odd one through a transaction. That
// puts it in the outbox if the broker is not the database.
func send(ctx context.Context, cfg runtime.Config, pool *sqlx.DB) error {
	for input := json.NewDecoder(os.Stdin); input.More(); {
		var charge Charge
		if err := input.Decode(&charge); err != nil {
			return err
		}
		var err error
		if charge.OrderID%2 == 0 {
			err = NewPaymentsProducer(cfg).SendCharge(ctx, charge)
		} else {
			err = inTransaction(ctx, pool, func(tx *sqlx.Tx) error {
				return NewPaymentsProducer(cfg.Sender(tx)).SendCharge(ctx, charge)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func inTransaction(ctx context.Context, pool *sqlx.DB, work func(*sqlx.Tx) error) error {
	tx, err := pool.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

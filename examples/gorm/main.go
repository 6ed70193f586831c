// Gorm shows a handler that writes with GORM in the transaction of its message's claim. It sends one
// order twice, and the order is stored once. docs/gorm.md says what works and what does not.
//
// This is a module of its own, so that qgen does not depend on GORM. Run it in this folder:
//
//	go run .
package main

//go:generate go tool qgen generate queues.yaml --handlers none

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/jmoiron/sqlx"
	gormsqlite "github.com/libtnb/sqlite"
	"gorm.io/gorm"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	store, err := sqlite.Open(ctx, ":memory:")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()

	db, err := gorm.Open(gormsqlite.New(gormsqlite.Config{Conn: store.Pool().DB}))
	if err != nil {
		return err
	}
	if err := db.AutoMigrate(&Order{}, &Item{}, &Event{}); err != nil {
		return err
	}

	msg := OrderPlaced{Number: 8812, SKUs: []string{"book", "pen"}}
	if err := NewOrdersProducer(store).SendOrderPlacedBatch(ctx, []OrderPlaced{msg, msg}); err != nil {
		return err
	}
	if err := consumeAll(ctx, store, NewOrdersConsumer(Orders{DB: db})); err != nil {
		return err
	}

	var orders []Order
	if err := db.Preload("Items").Find(&orders).Error; err != nil {
		return err
	}
	for _, order := range orders {
		fmt.Printf("order %d has %d items\n", order.Number, len(order.Items))
	}
	return nil
}

// A sqlStore is a database from package sqlite or postgres, which is both a broker and a store.
type sqlStore interface {
	driver.Broker
	driver.Store
	Pool() *sqlx.DB
}

// consumeAll runs a consumer until no message is left. A real service calls runtime.Run until its shutdown.
func consumeAll(ctx context.Context, store sqlStore, consumer runtime.Consumer) error {
	ctx, stop := context.WithTimeout(ctx, time.Minute)
	defer stop()

	waitErr := make(chan error, 1)
	go func() {
		defer stop()
		waitErr <- waitUntilEmpty(ctx, store.Pool())
	}()

	err := runtime.Run(ctx, runtime.Config{Broker: store, Store: store}, consumer)
	stop()
	return errors.Join(err, <-waitErr)
}

// waitUntilEmpty returns once every message has been acked.
func waitUntilEmpty(ctx context.Context, pool *sqlx.DB) error {
	for {
		var left int
		if err := pool.GetContext(ctx, &left, `SELECT COUNT(*) FROM qgen_messages`); err != nil || left == 0 {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

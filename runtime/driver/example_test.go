package driver_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// This example makes the calls that the runtime makes for a transactional handler. It sends the same order twice,
// and the store lets only the first message run.
func Example() {
	ctx := context.Background()
	db, err := sqlite.Open(ctx, ":memory:")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = db.Close() }()

	// The SQLite adapter is both a broker and a store.
	var broker driver.Broker = db
	var store driver.Store = db

	queue := driver.Queue{Name: "payments"}
	order := driver.Outgoing{Body: []byte("order-7")}
	if err := broker.Send(ctx, queue, []driver.Outgoing{order, order}); err != nil {
		log.Panic(err)
	}

	sub, err := broker.Subscribe(ctx, driver.Consumer{Queue: queue, Lease: time.Minute})
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = sub.Close() }()

	for range 2 {
		msgs, err := sub.Fetch(ctx, 1)
		if err != nil {
			log.Panic(err)
		}
		msg := msgs[0]

		// The claim on the key and the handler's writes commit together.
		bid := driver.Bid{Key: "payments:" + string(msg.Body), Queue: queue.Name, MessageID: msg.ID}
		won, err := store.Complete(ctx, bid, driver.Route{}, func(driver.Tx) error {
			fmt.Printf("handling %s\n", msg.Body)
			return nil
		})
		if err != nil {
			log.Panic(err)
		}
		fmt.Println("the bid won:", won)

		// The key is now done, whichever message won, so the message can be removed.
		if err := sub.Settle(ctx, []driver.Settlement{{Message: msg, Action: driver.Ack}}); err != nil {
			log.Panic(err)
		}
	}
	// Output:
	// handling order-7
	// the bid won: true
	// the bid won: false
}

// An adapter marks the errors of its client library. The text and the original error stay as they are.
func ExampleMark() {
	refused := errors.New("connection refused")
	err := driver.Mark(refused, driver.ErrUnavailable)

	fmt.Println(err)
	fmt.Println(errors.Is(err, refused), errors.Is(err, driver.ErrUnavailable))
	// Output:
	// connection refused
	// true true
}

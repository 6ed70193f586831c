package adapter_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/qgen-go/qgen/examples/adapter"
	"github.com/qgen-go/qgen/runtime/driver"
)

// These are the calls that the runtime makes for a message whose first attempt fails.
func Example() {
	ctx := context.Background()
	broker := new(adapter.Broker)
	queue := driver.Queue{Name: "payments"}

	if err := broker.Send(ctx, queue, []driver.Outgoing{{Body: []byte(`{"order_id":1}`)}}); err != nil {
		log.Fatal(err)
	}
	sub, err := broker.Subscribe(ctx, driver.Consumer{Queue: queue, Lease: time.Minute})
	if err != nil {
		log.Fatal(err)
	}

	for _, action := range []driver.Action{driver.Retry, driver.Ack} {
		deliveries, err := sub.Fetch(ctx, 10)
		if err != nil {
			log.Fatal(err)
		}
		msg := deliveries[0]
		fmt.Printf("attempt %d: %s\n", msg.Attempt, msg.Body)

		if err := sub.Settle(ctx, []driver.Settlement{{Message: msg, Action: action}}); err != nil {
			log.Fatal(err)
		}
	}

	if err := sub.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// attempt 1: {"order_id":1}
	// attempt 2: {"order_id":1}
}

package admin_test

import (
	"context"
	"fmt"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// storeWithADeadLetter returns a store in which a consumer has given up on one message.
func storeWithADeadLetter(ctx context.Context) *sqlite.DB {
	db, err := sqlite.Open(ctx, ":memory:")
	if err != nil {
		panic(err)
	}
	letter := driver.DeadLetter{
		Queue:     "payments",
		MessageID: "m1",
		Key:       "payments:7",
		Body:      []byte(`{"order_id":7}`),
		Reason:    runtime.ReasonExhausted,
		LastError: "the card was declined",
	}
	if err := db.Bury(ctx, letter, driver.Origin{}); err != nil {
		panic(err)
	}
	return db
}

// An operator reads the dead letters of a queue, and then sends their messages again.
func Example() {
	ctx := context.Background()
	db := storeWithADeadLetter(ctx)
	defer func() { _ = db.Close() }()
	client, err := admin.New(db)
	if err != nil {
		panic(err)
	}

	filter := admin.Filter{Queue: "payments"}
	for letter, err := range client.Letters(ctx, filter) {
		if err != nil {
			panic(err)
		}
		fmt.Printf("%s is %s: %s\n", letter.Key, letter.Reason, letter.LastError)
	}

	result, err := client.Redrive(ctx, filter, admin.Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println("redriven:", result.Closed)

	queues, err := client.Status(ctx)
	if err != nil {
		panic(err)
	}
	for _, q := range queues {
		fmt.Printf("ready in %s: %d\n", q.Queue, q.Ready)
	}
	// Output:
	// payments:7 is exhausted: the card was declined
	// redriven: 1
	// ready in payments: 1
}

// Keys that an earlier system has handled are imported, so that their messages count as duplicates.
func ExampleClient_Import() {
	ctx := context.Background()
	db, err := sqlite.Open(ctx, ":memory:")
	if err != nil {
		panic(err)
	}
	defer func() { _ = db.Close() }()
	client, err := admin.New(db)
	if err != nil {
		panic(err)
	}

	const scope = "" // as in runtime.Config.Scope
	added, err := client.Import(ctx, scope, "payments", []string{"payments:1", "payments:2"})
	if err != nil {
		panic(err)
	}
	claim, err := client.Claim(ctx, scope, "payments:2")
	if err != nil {
		panic(err)
	}
	fmt.Println(added, claim.State == driver.Done)
	// Output: 2 true
}

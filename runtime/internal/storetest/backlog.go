package storetest

import (
	"fmt"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Backlog measures a send, a fetch and an ack of ten messages: first on an empty queue, and then with a
// million delayed messages in it. Both use the same connections, with any plans that those have cached.
func Backlog(b *testing.B, db DB) {
	ctx := b.Context()
	queue := driver.Queue{Name: "q"}
	sub, err := db.Subscribe(ctx, driver.Consumer{Queue: queue, Lease: time.Minute})
	OK(b, err)
	batch := func(n int, delay time.Duration) (batch []driver.Outgoing) {
		for range n {
			batch = append(batch, driver.Outgoing{Body: make([]byte, 200), Delay: delay})
		}
		return batch
	}

	for _, delayed := range []int{0, 1_000_000} {
		for range delayed / 1000 {
			OK(b, db.Send(ctx, queue, batch(1000, driver.MaxDelay)))
		}
		b.Run(fmt.Sprint("delayed=", delayed), func(b *testing.B) {
			for b.Loop() {
				OK(b, db.Send(ctx, queue, batch(10, 0)))
				msgs, err := sub.Fetch(ctx, 10)
				OK(b, err)
				OK(b, sub.Settle(ctx, Acks(msgs)))
			}
		})
	}
}

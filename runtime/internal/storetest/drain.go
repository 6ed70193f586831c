package storetest

import (
	"fmt"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Drain measures the fetch and the ack of one message of 100 bytes, in batches of several sizes, from a backlog.
func Drain(b *testing.B, db DB) {
	for _, size := range []int{10, 100, driver.MaxBulkCount} {
		b.Run(fmt.Sprint("batch=", size), func(b *testing.B) {
			ctx := b.Context()
			queue := driver.Queue{Name: fmt.Sprint("q", size)}
			sub, err := db.Subscribe(ctx, driver.Consumer{Queue: queue, Lease: time.Minute, BatchSize: size})
			OK(b, err)
			batch := make([]driver.Outgoing, driver.MaxBatchCount)
			for i := range batch {
				batch[i].Body = make([]byte, 100)
			}
			for left := b.N; left > 0; left -= len(batch) {
				OK(b, db.Send(ctx, queue, batch[:min(left, len(batch))]))
			}

			b.ReportAllocs()
			b.ResetTimer()
			var fetching time.Duration
			for left := b.N; left > 0; {
				began := time.Now()
				msgs, err := sub.Fetch(ctx, size)
				OK(b, err)
				fetching += time.Since(began)
				OK(b, sub.Settle(ctx, Acks(msgs)))
				left -= len(msgs)
			}
			b.ReportMetric(float64(fetching)/float64(b.N), "fetch-ns/op")
		})
	}
}

// Acks returns an ack for each message.
func Acks(msgs []*driver.Message) []driver.Settlement {
	acks := make([]driver.Settlement, len(msgs))
	for i, m := range msgs {
		acks[i] = driver.Settlement{Message: m, Action: driver.Ack}
	}
	return acks
}

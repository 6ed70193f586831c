package cloudflare_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/cloudflare/internal/fake"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/wire"
)

// The fake API refuses a consumer or a pull with a batch size above 100, as Cloudflare does.
func TestAMaxBatchSizeOf1000GivesBatchesOf100(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	message := &wire.Message[int64]{
		Name:   "Order",
		Fields: func(id *int64, c *wire.Codec) { wire.Required(c, "id", id, wire.Int64()) },
		Key:    []wire.Path{{"id"}},
	}
	const count = 250
	calls := make(chan int, count)
	handle := func(_ context.Context, _ runtime.Tx, ids []int64, _ []runtime.Delivery) error {
		calls <- len(ids)
		return nil
	}
	withBatchSize := func(size int) runtime.Consumer {
		q := &wire.Queue{Name: "q", Retention: day, MaxMessageSize: 1000}
		settings := runtime.Settings{MaxBatchSize: size, MaxRetries: 5, Timeout: time.Minute}
		return runtime.NewConsumer(q, settings, runtime.TransactionalBatch(message, handle))
	}
	c := withBatchSize(1000)

	api := fake.New()
	b := open(t, api)
	ok(t, b.Provision(ctx, c))
	for id := range count {
		ok(t, b.Send(ctx, queue, []driver.Outgoing{{Body: fmt.Appendf(nil, `{"id": %d}`, id)}}))
	}
	cfg := runtime.Config{Broker: b, Store: store(t), OnError: func(_ context.Context, err error) { t.Error(err) }}
	// A lease cannot be extended, and after a crash its messages wait until it ends.
	storetest.Equal(t, c.Describe(cfg).Hold, withBatchSize(100).Describe(cfg).Hold)

	done := make(chan error)
	go func() { done <- runtime.Run(ctx, cfg, c) }()
	storetest.Eventually(t, "the queue is empty", func() bool { return api.Backlog("q") == 0 })
	stop()
	ok(t, <-done)
	var sizes []int
	for range len(calls) {
		sizes = append(sizes, <-calls)
	}
	slices.Sort(sizes)
	storetest.Equal(t, sizes, []int{50, 100, 100})
}

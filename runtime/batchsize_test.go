package runtime_test

import (
	"context"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// A sizeRecorder is a broker without optional interfaces. It ends the run at the first fetch.
type sizeRecorder struct {
	driver.Broker
	driver.Subscription
	stop context.CancelFunc

	described driver.Consumer
	limit     int
}

func (r *sizeRecorder) Subscribe(ctx context.Context, c driver.Consumer) (_ driver.Subscription, err error) {
	r.described = c
	r.Subscription, err = r.Broker.Subscribe(ctx, c)
	return r, err
}

func (r *sizeRecorder) Fetch(ctx context.Context, limit int) ([]*driver.Message, error) {
	r.limit = max(r.limit, limit)
	r.stop()
	return r.Subscription.Fetch(ctx, limit)
}

type bulkSizeRecorder struct{ *sizeRecorder }

func (bulkSizeRecorder) FetchesInBulk() {}

func TestOnlyABulkBrokerIsAskedForMoreThanAHundred(t *testing.T) {
	settings := runtime.Settings{MaxBatchSize: 1000, GroupCommit: true, Timeout: time.Second}
	handler := runtime.Transactional(message, func(context.Context, runtime.Tx, note, runtime.Delivery) error {
		return nil
	})
	for isBulk, want := range map[bool]int{false: 100, true: 1000} {
		db, err := sqlite.Open(t.Context(), ":memory:")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = db.Close() })
		ctx, stop := context.WithCancel(t.Context())
		recorder := &sizeRecorder{Broker: db, stop: stop}
		cfg := runtime.Config{Broker: recorder, Store: db}
		if isBulk {
			cfg.Broker = bulkSizeRecorder{recorder}
		}
		if err := runtime.Run(ctx, cfg, runtime.NewConsumer(queue, settings, handler)); err != nil {
			t.Fatal(err)
		}

		c := recorder.described
		if recorder.limit != want || c.BatchSize != want || c.Hold != time.Duration(want)*settings.Timeout {
			t.Errorf("bulk is %v: the limit is %d, and the consumer is %+v; want %d", isBulk, recorder.limit, c, want)
		}
	}
}

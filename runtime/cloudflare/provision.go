package cloudflare

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/cflimits"
)

// A dead letter queue holds the last copy of a message, so its consumer outlasts days without a store.
const (
	deadRetries    = 100
	deadRetryDelay = time.Hour
)

// Provision creates what consumers need and the account lacks: each queue and its dead letter
// queue, with the spec's retention, and a pull consumer for both. It changes nothing that exists,
// and returns an error if that could lose messages.
func (b *Broker) Provision(ctx context.Context, consumers ...runtime.Consumer) error {
	queues, err := b.list(ctx)
	if err != nil {
		return err
	}
	for _, consumer := range consumers {
		c := consumer.Describe(runtime.Config{})
		dead := driver.Consumer{
			Queue: driver.Queue{Name: c.DeadLetterQueue, Retention: c.Queue.Retention},
			Lease: deadRetryDelay, BatchSize: c.BatchSize, MaxRetries: deadRetries, RetryDelay: deadRetryDelay,
		}
		for _, each := range []driver.Consumer{dead, c} {
			err = errors.Join(err, b.provision(ctx, each, queues))
		}
	}
	return err
}

func (b *Broker) provision(ctx context.Context, c driver.Consumer, queues map[string]queueInfo) error {
	name := b.rename(c.Queue.Name)
	q, exists := queues[name]
	if !exists {
		if _, err := b.call(ctx, request{method: http.MethodPost, body: map[string]any{
			"queue_name": name, "settings": map[string]any{"message_retention_period": int(c.Queue.Retention / time.Second)},
		}}, &q); err != nil {
			return err
		}
		b.ids.Store(name, q.ID)
	}
	if len(q.Consumers) > 0 {
		return b.check(c, q)
	}
	body := map[string]any{"type": "http_pull", "settings": map[string]any{
		"batch_size": c.BatchSize, "max_retries": c.MaxRetries,
		"retry_delay": cflimits.Seconds(c.RetryDelay), "visibility_timeout_ms": visibility(c),
	}}
	if c.DeadLetterQueue != "" {
		body["dead_letter_queue"] = b.rename(c.DeadLetterQueue)
	}
	return b.post(ctx, name, request{path: "/consumers", body: body}, nil)
}

// check refuses a pull consumer under which Cloudflare would delete a message before qgen is done with it.
func (b *Broker) check(c driver.Consumer, q queueInfo) error {
	var problem string
	switch {
	case len(q.Consumers) == 0 || q.Consumers[0].Type != "http_pull":
		problem = "has no pull consumer"
	case q.Consumers[0].Settings.MaxRetries < c.MaxRetries:
		problem = fmt.Sprintf("allows %d retries, and needs %d", q.Consumers[0].Settings.MaxRetries, c.MaxRetries)
	case c.DeadLetterQueue != "" && q.Consumers[0].DeadLetterQueue != b.rename(c.DeadLetterQueue):
		problem = "needs the dead letter queue " + b.rename(c.DeadLetterQueue)
	default:
		return nil
	}
	return fmt.Errorf("cloudflare: the queue %s %s; Provision creates a consumer that is missing, and never changes one", q.Name, problem)
}

// visibility returns a lease in milliseconds. It cannot be extended, so it covers a whole batch.
func visibility(c driver.Consumer) int64 { return min(c.Lease+c.Hold, 12*time.Hour).Milliseconds() }

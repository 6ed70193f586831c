package cloudflare

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// Provision creates what consumers need and the account lacks: each queue and its dead letter
// queue, with the spec's retention, and a pull consumer for both. On the Free plan, the default
// retention of 4 days becomes 24 hours. Provision changes nothing that exists, and returns an error
// if that could lose messages.
func (b *Broker) Provision(ctx context.Context, consumers ...runtime.Consumer) error {
	queues, err := b.list(ctx)
	if err != nil {
		return err
	}
	for _, consumer := range consumers {
		c := consumer.Describe(runtime.Config{})
		deadErr := b.provision(ctx, deadLetterConsumer(c, cflimits.DeadRetries), queues)
		if _, exists := queues[b.rename(c.DeadLetterQueue)]; !exists {
			err = errors.Join(err, deadErr) // A queue's consumer cannot be made without its dead letter queue.
			continue
		}
		err = errors.Join(err, deadErr, b.provision(ctx, c, queues))
	}
	return err
}

// provision makes or checks one queue and its pull consumer. It adds a new queue to queues.
func (b *Broker) provision(ctx context.Context, c driver.Consumer, queues map[string]queueInfo) error {
	name := b.rename(c.Queue.Name)
	q, exists := queues[name]
	if !exists {
		var err error
		if q, err = b.create(ctx, name, c); err != nil {
			return err
		}
		queues[name] = q
		b.ids.Store(name, q.ID)
	}
	if len(q.Consumers) > 0 {
		return errors.Join(b.checkConsumer(c, q), checkRetention(c, q))
	}
	if err := checkRetention(c, q); err != nil {
		return err
	}
	settings := map[string]any{
		"batch_size": c.BatchSize, "max_retries": c.MaxRetries,
		"retry_delay": cflimits.Seconds(c.RetryDelay), "visibility_timeout_ms": visibility(c).Milliseconds(),
	}
	body := map[string]any{"type": "http_pull", "settings": settings}
	if c.DeadLetterQueue != "" {
		body["dead_letter_queue"] = b.rename(c.DeadLetterQueue)
	} else { // This is the dead letter queue.
		settings["retry_delay"] = cflimits.Seconds(cflimits.DeadPause(retention(q, c)))
	}
	return b.post(ctx, name, request{path: "/consumers", body: body}, nil)
}

// create makes a queue. The API does not tell an account's plan, so the Free plan shows as a refusal.
func (b *Broker) create(ctx context.Context, name string, c driver.Consumer) (queueInfo, error) {
	var q queueInfo
	wanted := c.Queue.Retention
	if wanted > 0 && c.RetryWindow >= wanted {
		return q, misconfigured("the queue %s would keep a message for %v, and its retries can take %v; "+
			"in the spec, shorten the back-off or raise retention", name, wanted, c.RetryWindow)
	}
	try := func(retention time.Duration) (refused bool, err error) {
		settings := map[string]any{"message_retention_period": int(retention / time.Second)}
		body := map[string]any{"queue_name": name, "settings": settings}
		got, err := b.call(ctx, request{method: http.MethodPost, body: body}, &q)
		return got.status == http.StatusBadRequest, err
	}
	refused, err := try(wanted)
	if !refused || wanted <= cflimits.FreeRetention {
		return q, err
	}
	if leastRetention(c) > cflimits.FreeRetention || c.RetryWindow >= cflimits.FreeRetention {
		return q, fmt.Errorf("%w; the queue %s needs a retention of %v, and the Free plan allows 24h; "+
			"on that plan, set retention: 24h in the spec, with retries that take less", err, name, wanted)
	}
	_, err = try(cflimits.FreeRetention)
	return q, err
}

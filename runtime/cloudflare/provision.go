package cloudflare

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// Provision creates what the consumers need and the account lacks: each queue and its dead letter
// queue, with the spec's retention, and a pull consumer for both. On the Free plan, the default
// retention of 4 days becomes 24 hours. Provision never changes what exists. It returns an error
// if an existing queue's settings could lose messages.
func (b *Broker) Provision(ctx context.Context, consumers ...runtime.Consumer) error {
	queues, err := b.api.listQueues(ctx)
	if err != nil {
		return err
	}

	var errs []error
	for _, consumer := range consumers {
		c := consumer.Describe(runtime.Config{})
		if err := cflimits.CheckConsumer(c); err != nil {
			errs = append(errs, fmt.Errorf("cloudflare: %w", err))
			continue
		}
		errs = append(errs, b.provision(ctx, deadLetterConsumer(c, cflimits.DeadRetries), queues))
		// A queue's consumer cannot be created without its dead letter queue.
		if _, exists := queues[b.rename(c.DeadLetterQueue)]; exists {
			errs = append(errs, b.provision(ctx, c, queues))
		}
	}
	return errors.Join(errs...)
}

// provision creates or checks one queue and its pull consumer. It adds a queue that it creates to queues.
func (b *Broker) provision(ctx context.Context, c driver.Consumer, queues map[string]queueInfo) error {
	name := b.rename(c.Queue.Name)
	if _, exists := queues[name]; !exists {
		created, err := b.createQueue(ctx, name, c)
		if err != nil {
			return err
		}
		queues[name] = created
	}

	q := queues[name]
	if len(q.Consumers) > 0 {
		return errors.Join(b.checkConsumer(c, q), checkRetention(c, q))
	}
	if err := checkRetention(c, q); err != nil {
		return err
	}
	return b.createConsumer(ctx, name, c, retention(q, c))
}

// createQueue creates a queue with the spec's retention. The API does not tell an account's plan, so if it refuses a
// retention past the Free plan's limit, that limit is tried next, provided that it is enough for c.
func (b *Broker) createQueue(ctx context.Context, name string, c driver.Consumer) (queueInfo, error) {
	wanted := c.Queue.Retention
	if wanted > 0 && c.RetryWindow >= wanted {
		return queueInfo{}, misconfigured("the queue %s would keep a message for %v, and its retries can take %v; "+
			"in the spec, shorten the back-off or raise retention", name, wanted, c.RetryWindow)
	}
	q, refused, err := b.api.createQueue(ctx, name, wanted)
	if !refused || wanted <= cflimits.FreeRetention {
		return q, err
	}

	if leastRetention(c) > cflimits.FreeRetention || c.RetryWindow >= cflimits.FreeRetention {
		return q, fmt.Errorf("%w; the queue %s needs a retention of %v, and the Free plan allows 24h; "+
			"on that plan, set retention: 24h in the spec, with retries that take less", err, name, wanted)
	}
	q, _, err = b.api.createQueue(ctx, name, cflimits.FreeRetention)
	return q, err
}

// createConsumer adds a pull consumer to a queue that has the given name and retention.
func (b *Broker) createConsumer(ctx context.Context, name string, c driver.Consumer, retention time.Duration) error {
	settings := map[string]any{
		"batch_size":            c.BatchSize,
		"max_retries":           c.MaxRetries,
		"retry_delay":           cflimits.Seconds(c.RetryDelay),
		"visibility_timeout_ms": leaseTime(c).Milliseconds(),
	}
	body := map[string]any{"type": "http_pull", "settings": settings}
	if c.DeadLetterQueue != "" {
		body["dead_letter_queue"] = b.rename(c.DeadLetterQueue)
	} else { // This queue is itself a dead letter queue.
		settings["retry_delay"] = cflimits.Seconds(cflimits.DeadPause(retention))
	}
	return b.api.post(ctx, name, request{path: "/consumers", body: body}, nil)
}

package cloudflare

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/runtime/driver"
)

type subscription struct {
	broker   *Broker
	consumer driver.Consumer
	policy   cflimits.Policy
	deadDue  atomic.Pointer[time.Time] // when the dead letter queue is next pulled
}

// Subscribe implements [driver.Broker]. It refuses queues whose settings could lose messages.
func (b *Broker) Subscribe(ctx context.Context, c driver.Consumer) (driver.Subscription, error) {
	queues, err := b.list(ctx)
	if err != nil {
		return nil, err
	}
	main, err := b.usable(c, queues)
	if err != nil {
		return nil, err
	}
	policy := cflimits.Policy{Consumer: c, Retention: retention(main, c)}
	if c.DeadLetterQueue != "" {
		dead, err := b.usable(deadLetterConsumer(c, fewestDeadRetries(c)), queues)
		if err != nil {
			return nil, err
		}
		policy.DeadRetention = retention(dead, c)
		policy.DeadRetries = dead.Consumers[0].Settings.MaxRetries
		policy.DeadPause = cflimits.DeadPause(policy.DeadRetention)
	}
	return &subscription{broker: b, consumer: c, policy: policy}, nil
}

func (s *subscription) Close() error { return nil }

// Extend does nothing: the API has no way to, so the first lease is long enough.
func (s *subscription) Extend(context.Context, []*driver.Message) error { return nil }

func (s *subscription) queueName(dead bool) string {
	if dead {
		return s.broker.rename(s.consumer.DeadLetterQueue)
	}
	return s.broker.rename(s.consumer.Queue.Name)
}

func (s *subscription) Fetch(ctx context.Context, limit int) ([]*driver.Message, error) {
	for idle := s.broker.maxIdle / 64; ctx.Err() == nil; idle = min(2*idle, s.broker.maxIdle) {
		if due := s.deadDue.Load(); s.consumer.DeadLetterQueue != "" && (due == nil || !time.Now().Before(*due)) {
			msgs, err := s.pull(ctx, true, limit)
			if len(msgs) > 0 {
				return msgs, nil
			}
			s.deadDue.Store(new(time.Now().Add(min(6*s.broker.maxIdle, s.policy.DeadRetention/10))))
			if err != nil {
				return nil, err
			}
		}
		if msgs, err := s.pull(ctx, false, limit); len(msgs) > 0 || err != nil {
			return msgs, err
		}
		select {
		case <-time.After(idle):
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

type incoming struct {
	ID          string          `json:"id"`
	Body        json.RawMessage `json:"body"`
	Attempts    int             `json:"attempts"`
	TimestampMs int64           `json:"timestamp_ms"`
	LeaseID     string          `json:"lease_id"`
	Metadata    map[string]any  `json:"metadata"`
}

func (s *subscription) pull(ctx context.Context, dead bool, limit int) (msgs []*driver.Message, _ error) {
	// A pull that is cut short can lease messages that nobody hears of, so it gets time to finish.
	pulling, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(3*time.Second, cancel) })()

	lease := visibility(s.consumer)
	if dead {
		lease = max(lease, s.policy.DeadPause)
	}
	var result struct{ Messages []incoming }
	err := s.broker.post(pulling, s.queueName(dead), request{
		path: "/messages/pull", repeatable: true,
		body: map[string]any{"batch_size": limit, "visibility_timeout_ms": lease.Milliseconds()},
	}, &result)
	for _, m := range result.Messages {
		if m.Attempts == 0 {
			s.broker.zeroBased.Store(true)
		}
		if s.broker.zeroBased.Load() {
			m.Attempts++
		}
		msgs = append(msgs, &driver.Message{
			ID: m.ID, Body: m.body(), Attempt: m.Attempts, Timestamp: time.UnixMilli(m.TimestampMs).UTC(),
			Dead: dead, Receipt: &receipt{leaseID: m.LeaseID},
		})
	}
	return msgs, err
}

// body undoes the API's encoding. The types json and bytes are documented as base64, but json is
// also reported to come plain; a JSON object is never valid base64, so both can be taken.
func (m incoming) body() []byte {
	var text string
	if json.Unmarshal(m.Body, &text) != nil {
		return m.Body
	}
	if m.Metadata["CF-Content-Type"] != "text" {
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
			return decoded
		}
	}
	return []byte(text)
}

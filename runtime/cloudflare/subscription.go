package cloudflare

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/cflimits"
)

type subscription struct {
	*Broker
	driver.Consumer
	deadDue time.Time // when the dead letter queue is next pulled
}

// Subscribe implements [driver.Broker].
func (b *Broker) Subscribe(ctx context.Context, c driver.Consumer) (driver.Subscription, error) {
	queues, err := b.list(ctx)
	if err != nil {
		return nil, err
	}
	for _, each := range []driver.Consumer{c, {Queue: driver.Queue{Name: c.DeadLetterQueue}}} {
		if each.Queue.Name == "" {
			continue
		}
		q, exists := queues[b.rename(each.Queue.Name)]
		if !exists {
			return nil, noSuchQueue(b.rename(each.Queue.Name))
		}
		if err := b.check(each, q); err != nil {
			return nil, err
		}
	}
	return &subscription{Broker: b, Consumer: c}, nil
}

func (s *subscription) Close() error { return nil }

// Extend does nothing: the API has no way to, so the first lease is long enough.
func (s *subscription) Extend(context.Context, []*driver.Message) error { return nil }

func (s *subscription) queueName(dead bool) string {
	if dead {
		return s.rename(s.DeadLetterQueue)
	}
	return s.rename(s.Queue.Name)
}

func (s *subscription) Fetch(ctx context.Context, limit int) ([]*driver.Message, error) {
	for idle := s.maxIdle / 64; ctx.Err() == nil; idle = min(2*idle, s.maxIdle) {
		if s.DeadLetterQueue != "" && !time.Now().Before(s.deadDue) {
			msgs, err := s.pull(ctx, true, limit)
			if len(msgs) > 0 {
				return msgs, nil
			}
			if s.deadDue = time.Now().Add(6 * s.maxIdle); err != nil {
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

	lease := visibility(s.Consumer)
	if dead {
		lease = max(lease, deadRetryDelay.Milliseconds())
	}
	var result struct{ Messages []incoming }
	err := s.post(pulling, s.queueName(dead), request{
		path: "/messages/pull", body: map[string]any{"batch_size": limit, "visibility_timeout_ms": lease}, repeatable: true,
	}, &result)
	for _, m := range result.Messages {
		if m.Attempts == 0 {
			s.zeroBased.Store(true)
		}
		if s.zeroBased.Load() {
			m.Attempts++
		}
		msgs = append(msgs, &driver.Message{
			ID: m.ID, Body: m.body(), Attempt: m.Attempts, Timestamp: time.UnixMilli(m.TimestampMs).UTC(), Dead: dead, Receipt: m.LeaseID,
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

type lease struct {
	ID           string `json:"lease_id"`
	DelaySeconds *int   `json:"delay_seconds,omitempty"`
}

type verdicts struct {
	Acks    []lease `json:"acks"`
	Retries []lease `json:"retries"`
}

func (s *subscription) Settle(ctx context.Context, settlements []driver.Settlement) error {
	// Cloudflare counts each delivery, so a shutdown would spend attempts, and could spend the last.
	// A message that is handed back is therefore sent anew, unless its key is its id.
	resent := func(each driver.Settlement) bool {
		return each.Action == driver.HandBack && each.Delay == 0 && !each.Message.Dead && !s.Queue.KeyedByID
	}
	var copies []driver.Outgoing
	for _, each := range settlements {
		if resent(each) {
			copies = append(copies, driver.Outgoing{Body: each.Message.Body})
		}
	}
	copied := len(copies) > 0 && s.Send(ctx, s.Queue, copies) == nil

	for _, dead := range []bool{false, true} {
		v := verdicts{[]lease{}, []lease{}}
		for _, each := range settlements {
			switch id := each.Message.Receipt.(string); {
			case each.Message.Dead != dead:
			case each.Action == driver.Ack || resent(each) && copied:
				v.Acks = append(v.Acks, lease{ID: id})
			case dead:
				v.Retries = append(v.Retries, lease{id, new(cflimits.Seconds(deadRetryDelay))})
			default:
				v.Retries = append(v.Retries, lease{id, new(cflimits.Seconds(each.Delay))})
			}
		}
		if err := s.acknowledge(ctx, s.queueName(dead), v); err != nil && !errors.Is(err, errNoQueue) { // leases go with their queue
			return err
		}
	}
	return nil
}

// acknowledge repeats what the API did not count, but not for ever: a lease that it does not know
// will not become known, and the message's next delivery finds the claim.
func (s *subscription) acknowledge(ctx context.Context, queue string, v verdicts) error {
	for try := 1; try <= 3 && len(v.Acks)+len(v.Retries) > 0; try++ {
		var result struct {
			AckCount, RetryCount int
			Warnings             any // by lease, or in older replies a list
		}
		if err := s.post(ctx, queue, request{path: "/messages/ack", body: v, repeatable: true}, &result); err != nil {
			return err
		}
		warned, _ := result.Warnings.(map[string]any)
		left := verdicts{[]lease{}, []lease{}}
		for _, l := range v.Acks {
			if warned[l.ID] != nil || len(warned) == 0 && result.AckCount < len(v.Acks) {
				left.Acks = append(left.Acks, l)
			}
		}
		for _, l := range v.Retries { // only by name: a second retry could hit the next delivery
			if warned[l.ID] != nil {
				left.Retries = append(left.Retries, l)
			}
		}
		v = left
	}
	return nil
}

package runtime

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/wire"
)

// A Consumer is a queue with its handlers, ready for [Run].
type Consumer struct {
	queue    *wire.Queue
	settings Settings
	handlers map[string]Handler // by tag
}

// Settings are the consumer settings of a spec.
type Settings struct {
	MaxRetries        int
	Backoff           Backoff
	Timeout           time.Duration
	MaxBatchSize      int
	MaxBatchTimeout   time.Duration
	MaxConcurrency    int           // 0 for no limit
	RateInterval      time.Duration // between the starts of two handlers; 0 for no limit
	KeepClaims        time.Duration // 0 for ever
	DeadLetterQueue   string        // the broker's own; empty for <queue>-dlq
	HoldInDoubt       bool
	DropPermanent     bool
	IgnoreUnknownTags bool
	GroupCommit       bool
}

// A Backoff gives the delay between attempts.
type Backoff struct {
	Initial time.Duration
	Factor  float64
	Max     time.Duration
	Jitter  float64 // the greatest share of a delay that is taken off at random
}

// Delay returns the delay after the given attempt, counted from 1.
func (b Backoff) Delay(attempt int) time.Duration {
	if b.Initial <= 0 {
		return 0
	}
	delay := min(float64(b.Initial)*math.Pow(b.Factor, float64(max(attempt, 1)-1)), float64(b.Max))
	return time.Duration(delay * (1 - b.Jitter*rand.Float64()))
}

// A Handler ties one message to the code that handles it.
type Handler struct {
	message string
	decode  func(q *wire.Queue, raw []byte, body wire.Body, id string) (job, error)
}

// A job is a decoded message, bound to its handler.
type job struct {
	wire.Identity
	external bool
	// conflict returns an error if a claim with the stored fingerprint was made for other values.
	conflict func(stored string) error
	call     func(context.Context, Tx, Delivery) error
}

// Transactional returns a handler whose effect commits together with its claim.
func Transactional[T any](m *wire.Message[T], handle func(context.Context, Tx, T, Delivery) error) Handler {
	return newHandler(m, false, handle)
}

// External returns a handler whose effect is in another system.
func External[T any](m *wire.Message[T], handle func(context.Context, T, Delivery) error) Handler {
	return newHandler(m, true, func(ctx context.Context, _ Tx, msg T, d Delivery) error { return handle(ctx, msg, d) })
}

func newHandler[T any](m *wire.Message[T], external bool, handle func(context.Context, Tx, T, Delivery) error) Handler {
	return Handler{m.Name, func(q *wire.Queue, raw []byte, body wire.Body, id string) (job, error) {
		msg, identity, err := m.Decode(body, id)
		return job{
			Identity: identity,
			external: external,
			conflict: func(stored string) error { return m.CheckConflict(q, raw, identity.Fingerprint, stored) },
			call:     func(ctx context.Context, tx Tx, d Delivery) error { return handle(ctx, tx, msg, d) },
		}, err
	}}
}

// NewConsumer returns the consumer of q, given a handler for each of its messages.
func NewConsumer(q *wire.Queue, s Settings, handlers ...Handler) Consumer {
	c := Consumer{q, s, map[string]Handler{}}
	for _, h := range handlers {
		if q.Discriminator == "" {
			c.handlers[""] = h
		}
		for _, tag := range q.Tags[h.message] {
			c.handlers[tag] = h
		}
	}
	return c
}

// Describe returns the consumer as a broker sees it under cfg. It is for adapters.
func (c Consumer) Describe(cfg Config) driver.Consumer {
	cfg, s := cfg.withDefaults(), c.settings
	workers := min(cfg.Workers, cmp.Or(s.MaxConcurrency, cfg.Workers))
	if s.GroupCommit { // one worker takes a whole batch
		workers = 1
	}
	rounds := 1 + (s.MaxBatchSize+workers-2)/workers // a batch is fetched when one worker is free
	return driver.Consumer{
		Queue: driverQueue(c.queue), Lease: cfg.Lease,
		Hold:      time.Duration(rounds)*s.Timeout + time.Duration(s.MaxBatchSize)*min(s.RateInterval, driver.MaxDelay),
		BatchSize: s.MaxBatchSize, MaxRetries: s.MaxRetries, RetryDelay: s.Backoff.Initial,
		DeadLetterQueue: cmp.Or(s.DeadLetterQueue, c.queue.Name+"-dlq"),
		RetryWindow:     s.retryWindow(),
	}
}

// retryWindow returns the sum of the longest delays between a message's attempts.
func (s Settings) retryWindow() time.Duration {
	longest := s.Backoff
	longest.Jitter = 0
	var total time.Duration
	for attempt := range s.MaxRetries {
		total += min(longest.Delay(attempt+1), driver.MaxDelay)
	}
	return total
}

func (c Consumer) decode(body []byte, id string) (job, error) {
	parsed, err := c.queue.Parse(body)
	if err != nil {
		return job{}, err
	}
	h, ok := c.handlers[parsed.Tag]
	if !ok {
		return job{}, parsed.UnknownTag()
	}
	return h.decode(c.queue, body, parsed, id)
}

func checkConsumers(consumers []Consumer) error {
	seen := map[string]bool{}
	for i, c := range consumers {
		switch {
		case len(c.handlers) == 0:
			return fmt.Errorf("qgen: consumer %d is empty; make it with a generated New…Consumer", i+1)
		case seen[c.queue.Name]:
			return fmt.Errorf("qgen: two consumers of the queue %s; pass one, and raise Config.Workers for more handlers at once", c.queue.Name)
		}
		seen[c.queue.Name] = true
	}
	return nil
}

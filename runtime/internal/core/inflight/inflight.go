// Package inflight fetches messages from a subscription, keeps their leases alive, and passes their
// settlements to the broker in batches. A message is in flight from its fetch until its settlement.
package inflight

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/outage"
	"github.com/qgen-go/qgen/runtime/internal/core/shutdown"
)

// A Tracker holds the messages of one subscription that are in flight.
// Set its exported fields, and then call Start.
type Tracker struct {
	Subscription driver.Subscription
	Lease        time.Duration
	Phases       shutdown.Phases
	Retrier      *outage.Retrier
	Logger       *slog.Logger
	// Ordered says that an ack makes another message due. A settlement then waits for others to share its call
	// to the broker only while no fetch waits for messages.
	Ordered bool
	// OnSettled, if set, is called with each batch of settlements that the broker has accepted.
	OnSettled func([]driver.Settlement)

	settlements chan driver.Settlement
	goroutines  sync.WaitGroup
	// extendLock is held, by sending to it, during each call of Extend. On some brokers, an extension that
	// arrives after a retry would replace the retry's delay. It is a channel because testing/synctest, which
	// tests of the runtime use, cannot advance its clock while a goroutine waits for a mutex.
	extendLock chan struct{}

	mu       sync.Mutex
	messages map[*driver.Message]struct{}
	fetching chan struct{} // if Ordered is set, it is closed during each fetch; otherwise it is nil
}

// Start starts the goroutines that extend leases and settle messages. They run until Close.
func (t *Tracker) Start() {
	t.settlements = make(chan driver.Settlement, t.maxSettlements())
	t.extendLock = make(chan struct{}, 1)
	t.messages = map[*driver.Message]struct{}{}

	if t.Ordered {
		t.fetching = make(chan struct{})
	}
	extending, stopExtending := context.WithCancel(t.Phases.Final)
	t.goroutines.Go(func() { t.extendLoop(extending) })
	t.goroutines.Go(func() {
		t.settleLoop()
		stopExtending()
	})
}

// Fetch waits for the next batch of at most limit messages. It returns nothing only if ctx has ended.
// Each message must be passed to Settle exactly once. Calls of Fetch must not overlap.
func (t *Tracker) Fetch(ctx context.Context, limit int) []*driver.Message {
	if t.Ordered {
		close(t.fetching)
	}
	var batch []*driver.Message
	for len(batch) == 0 && ctx.Err() == nil {
		t.Retrier.PauseDuringOutage(ctx)
		t.Retrier.DoUntilOK(ctx, "fetch messages", func() (err error) {
			batch, err = t.Subscription.Fetch(ctx, limit)
			return err
		})
	}

	t.track(batch)
	if t.Ordered {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.fetching = make(chan struct{})
	}
	return batch
}

// Prefetched returns the messages that the subscription has leased beyond those that it has returned, and asks
// the broker for no others. Each must be passed to Settle exactly once. It must not overlap a call of Fetch.
func (t *Tracker) Prefetched() []*driver.Message {
	ended, cancel := context.WithCancel(t.Phases.Stop)
	cancel()
	batch, _ := t.Subscription.Fetch(ended, driver.MaxBatchCount) // An error says that there are none.
	t.track(batch)
	return batch
}

func (t *Tracker) track(batch []*driver.Message) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, msg := range batch {
		t.messages[msg] = struct{}{}
	}
}

// Settle queues a settlement for the broker. It is safe for concurrent use.
func (t *Tracker) Settle(s driver.Settlement) { t.settlements <- s }

// Close returns when every settlement has reached the broker, or has been given up on.
// Settle must not be called after it.
func (t *Tracker) Close() {
	close(t.settlements)
	t.goroutines.Wait()
}

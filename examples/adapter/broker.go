// Package adapter is a small broker adapter that keeps its queues in memory. It passes the conformance
// suite, and docs/writing-an-adapter.md walks through it.
//
// Its messages end with the process. An adapter for production must make them durable before Send returns.
package adapter

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// MaxBodySize is the size in bytes of the largest body that the broker accepts.
const MaxBodySize = 1 << 20

// A Broker holds queues in memory. The zero value is ready to use, and is safe for concurrent use.
type Broker struct {
	mu     sync.Mutex
	queues map[string][]*storedMessage // by the queue's name
}

// The runtime finds optional interfaces by type assertion, so let the compiler check them.
var (
	_ driver.Broker       = (*Broker)(nil)
	_ driver.Checker      = (*Broker)(nil)
	_ driver.HeaderKeeper = (*Broker)(nil)
)

// A storedMessage is a message that has been sent and not yet acked. Broker.mu guards its fields.
type storedMessage struct {
	id     string
	body   []byte
	header map[string]string
	sentAt time.Time

	visibleAt time.Time // the end of its delay or its lease, until which no fetch returns it
	attempts  int       // its deliveries so far, without those that were handed back
	lastError string
	lease     *lease // the delivery that may settle it, or nil
}

// Check implements [driver.Checker]. It refuses a batch in which a body is too large.
func (b *Broker) Check(_ driver.Queue, batch []driver.Outgoing) error {
	for _, msg := range batch {
		if len(msg.Body) > MaxBodySize {
			err := fmt.Errorf("the body has %d bytes, and the limit is %d", len(msg.Body), MaxBodySize)
			return driver.Mark(err, driver.ErrRejected)
		}
	}
	return nil
}

// KeepsHeaders implements [driver.HeaderKeeper]. It lets senders use headers, and queues use order_by.
func (b *Broker) KeepsHeaders() {}

// Send implements [driver.Sender].
func (b *Broker) Send(_ context.Context, queue driver.Queue, batch []driver.Outgoing) error {
	if err := b.Check(queue, batch); err != nil {
		return err
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.queues == nil {
		b.queues = map[string][]*storedMessage{}
	}

	now := time.Now()
	for _, msg := range batch {
		b.queues[queue.Name] = append(b.queues[queue.Name], &storedMessage{
			id:        cmp.Or(msg.ID, rand.Text()), // A message from the outbox already has an id.
			body:      bytes.Clone(msg.Body),
			header:    maps.Clone(msg.Header),
			sentAt:    now,
			visibleAt: now.Add(msg.Delay),
		})
	}
	return nil
}

// Subscribe implements [driver.Broker].
func (b *Broker) Subscribe(_ context.Context, consumer driver.Consumer) (driver.Subscription, error) {
	return &subscription{broker: b, queue: consumer.Queue.Name, leaseTime: consumer.Lease}, nil
}

package queuetest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A broker holds messages in memory, on a clock that only the test moves. Each time on that clock is
// a duration since start.
type broker struct {
	start time.Time

	mu      sync.Mutex
	now     time.Duration
	waiting []*message       // the messages that have not been acked, sorted by due
	sent    []driver.Message // every message that was ever sent, for Sent
}

// A message is a message that waits in the broker.
type message struct {
	delivery driver.Message // what its next delivery gives to the runtime
	due      time.Duration
	faulted  bool // whether Crash has already injected its fault into a delivery of this message
}

// Subscribe fails, as the test delivers each message itself, and runtime.Run has no part in that.
func (b *broker) Subscribe(context.Context, driver.Consumer) (driver.Subscription, error) {
	return nil, errors.New("queuetest does not work with Run; pass the consumer to Consume, and call Deliver")
}

// Send implements [driver.Sender].
func (b *broker) Send(_ context.Context, q driver.Queue, batch []driver.Outgoing) error {
	b.mu.Lock()
	defer b.mu.Unlock()

	for _, out := range batch {
		delivery := driver.Message{
			Queue:        q,
			ID:           cmp.Or(out.ID, rand.Text()),
			Body:         bytes.Clone(out.Body),
			Header:       out.Header,
			Attempt:      1,
			Timestamp:    b.start.Add(b.now),
			FreeHandBack: true,
		}
		b.sent = append(b.sent, delivery)
		b.enqueue(&message{delivery: delivery}, out.Delay)
	}
	return nil
}

// enqueue makes m due after delay, behind the messages that are due no later. The caller holds b.mu.
func (b *broker) enqueue(m *message, delay time.Duration) {
	m.due = b.now + delay
	compareDue := func(other *message, due time.Duration) int { return cmp.Compare(other.due, due) }
	firstLater, _ := slices.BinarySearchFunc(b.waiting, m.due+1, compareDue)
	b.waiting = slices.Insert(b.waiting, firstLater, m)
}

// sentTo returns the body of each message that has been sent to a queue.
func (b *broker) sentTo(queue string) [][]byte {
	b.mu.Lock()
	defer b.mu.Unlock()

	var bodies [][]byte
	for _, m := range b.sent {
		if m.Queue.Name == queue {
			bodies = append(bodies, m.Body)
		}
	}
	return bodies
}

// queueNames returns the queue of each message that has been sent. A name may repeat.
func (b *broker) queueNames() []string {
	b.mu.Lock()
	defer b.mu.Unlock()

	var names []string
	for _, m := range b.sent {
		names = append(names, m.Queue.Name)
	}
	return names
}

// takeNext removes the first message that wanted accepts, and moves the clock to the time when it is due.
// It returns nil if no such message is due by the deadline.
func (b *broker) takeNext(deadline time.Duration, wanted func(*message) bool) *message {
	b.mu.Lock()
	defer b.mu.Unlock()

	i := slices.IndexFunc(b.waiting, wanted)
	if i < 0 || b.waiting[i].due > deadline {
		return nil
	}
	m := b.waiting[i]
	b.waiting = slices.Delete(b.waiting, i, i+1)
	b.now = max(b.now, m.due)
	return m
}

// settle ends a delivery. Unless the settlement is an ack, the message waits in the broker again.
func (b *broker) settle(s driver.Settlement) {
	b.mu.Lock()
	defer b.mu.Unlock()

	m := s.Message.Receipt.(*message)
	if s.Action == driver.Retry {
		m.delivery.Attempt++
		m.delivery.LastError = s.Error
	}
	if s.Action != driver.Ack {
		b.enqueue(m, s.Delay)
	}
}

// clock returns the current time.
func (b *broker) clock() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.now
}

// advanceTo moves the clock to the given time, unless it is already past it.
func (b *broker) advanceTo(t time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.now = max(b.now, t)
}

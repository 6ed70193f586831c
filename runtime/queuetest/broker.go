package queuetest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A broker holds messages in memory, on a clock that only the test moves. Each time on that clock is
// a duration since start.
type broker struct {
	mu      sync.Mutex
	start   time.Time // a whole millisecond, as the times in the store are
	now     time.Duration
	waiting []*message       // the messages that wait for their time, sorted by due
	sent    []driver.Message // every message that was ever sent, for Sent
	dead    []*message       // the messages of the open dead letters, the oldest first

	orders   map[string]driver.Order // by the name of each queue whose consumer has order_by
	heldKeys map[orderKey]*heldKey
}

func newBroker() *broker {
	b := &broker{orders: map[string]driver.Order{}, heldKeys: map[orderKey]*heldKey{}}
	b.setStart(time.Now())
	return b
}

// A message is a message that waits in the broker.
type message struct {
	delivery driver.Message // what its next delivery gives to the runtime
	due      time.Duration
	faulted  bool     // whether Crash has already injected its fault into a delivery of this message
	key      *heldKey // nil unless the message has been given a place in an order
}

// A messageID identifies a message among those of all queues.
type messageID struct{ queue, id string }

func (m *message) id() messageID { return messageID{queue: m.delivery.Queue.Name, id: m.delivery.ID} }

// Subscribe fails, as the test delivers each message itself, and runtime.Run has no part in that.
func (b *broker) Subscribe(context.Context, driver.Consumer) (driver.Subscription, error) {
	return nil, errors.New("queuetest does not work with Run; pass the consumer to Consume, and call Deliver")
}

// KeepsHeaders implements [driver.HeaderKeeper].
func (*broker) KeepsHeaders() {}

// KeepsLongDelays implements [driver.DelayKeeper].
func (*broker) KeepsLongDelays() {}

// Send implements [driver.Sender].
func (b *broker) Send(_ context.Context, q driver.Queue, batch []driver.Outgoing) error {
	b.mu.Lock()
	defer b.mu.Unlock()

	delayOf := func(out driver.Outgoing) time.Duration { return max(out.Delay, out.At.Sub(b.start.Add(b.now))) }
	for _, out := range batch {
		if delayOf(out) > driver.MaxLongDelay {
			return fmt.Errorf("the time %s is more than 366 days ahead, which is the limit; the test's clock is at %s",
				out.At.Format(time.RFC3339), b.start.Add(b.now).Format(time.RFC3339))
		}
	}

	for _, out := range batch {
		delivery := driver.Message{
			Queue:        q,
			ID:           cmp.Or(out.ID, rand.Text()),
			Body:         bytes.Clone(out.Body),
			Header:       maps.Clone(out.Header),
			Attempt:      1,
			Timestamp:    b.start.Add(b.now),
			FreeHandBack: true,
		}
		b.sent = append(b.sent, delivery)
		b.enqueue(&message{delivery: delivery}, delayOf(out))
	}
	return nil
}

// redrive makes the message of a dead letter due, and reports whether there is one with this id. The message still
// holds its order key if its letter has blocked that.
func (b *broker) redrive(id messageID) bool {
	b.mu.Lock()
	defer b.mu.Unlock()

	i := slices.IndexFunc(b.dead, func(m *message) bool { return m.id() == id })
	if i < 0 {
		return false
	}
	m := b.dead[i]
	b.dead = slices.Delete(b.dead, i, i+1)
	m.delivery.Attempt = 1
	m.delivery.LastError = ""
	m.delivery.Timestamp = b.start.Add(b.now)
	b.enqueue(m, 0)
	return true
}

func (b *broker) hasDeadMessages() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.dead) > 0
}

// discardAllBut forgets the messages whose dead letters are no longer open, and lets their order keys go on.
func (b *broker) discardAllBut(isOpen map[messageID]bool) {
	b.mu.Lock()
	defer b.mu.Unlock()

	var open []*message
	for _, m := range b.dead {
		if isOpen[m.id()] {
			open = append(open, m)
		} else {
			b.advance(m)
		}
	}
	b.dead = open
}

// enqueue makes m due after delay, behind the messages that are due no later. The caller holds b.mu.
func (b *broker) enqueue(m *message, delay time.Duration) {
	m.due = b.now + delay
	compareDue := func(other *message, due time.Duration) int { return cmp.Compare(other.due, due) }
	firstLater, _ := slices.BinarySearchFunc(b.waiting, m.due+1, compareDue)
	b.waiting = slices.Insert(b.waiting, firstLater, m)
}

// sentTo returns each message that has been sent to a queue.
func (b *broker) sentTo(queue string) []driver.Message {
	b.mu.Lock()
	defer b.mu.Unlock()

	var msgs []driver.Message
	for _, m := range b.sent {
		if m.Queue.Name == queue {
			msgs = append(msgs, m)
		}
	}
	return msgs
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

// peek returns the next message for one of the given queues, and when it can be delivered: once it is due, and its
// queue is open. If there is no such message, the time is never.
func (b *broker) peek(opensAt map[string]time.Duration) (next *message, at time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()

	at = never
	for _, m := range b.waiting {
		if m.due >= at {
			break
		}
		if opens, ok := opensAt[m.delivery.Queue.Name]; ok && max(m.due, opens) < at {
			next, at = m, max(m.due, opens)
		}
	}
	return next, at
}

// take removes a message that waits, and moves the clock to the given time.
func (b *broker) take(m *message, at time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(b.waiting, m)
	b.waiting = slices.Delete(b.waiting, i, i+1)
	b.now = max(b.now, at)
}

func (b *broker) waitingCount() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting)
}

// settle ends a delivery. Unless the settlement is an ack, the message waits in the broker again. The argument
// isDead says whether the delivery has stored a dead letter.
func (b *broker) settle(s driver.Settlement, isDead bool) {
	b.mu.Lock()
	defer b.mu.Unlock()

	m := s.Message.Receipt.(*message)
	// Crash delivers the message of a dead letter again without a redrive.
	b.dead = slices.DeleteFunc(b.dead, func(other *message) bool { return other == m })
	if s.Action == driver.Retry {
		m.delivery.Attempt++
		m.delivery.LastError = s.Error
	}
	if s.Action != driver.Ack {
		b.enqueue(m, s.Delay)
		return
	}

	if isDead {
		b.dead = append(b.dead, m)
	}
	if !isDead || b.orders[m.delivery.Queue.Name].ContinueAfterDeadLetter {
		b.advance(m)
	}
}

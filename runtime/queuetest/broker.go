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

// A broker holds messages in memory. Its clock is the time since start.
type broker struct {
	start time.Time

	mu      sync.Mutex
	now     time.Duration
	waiting []*message // by due
	sent    []driver.Message
}

type message struct {
	driver.Message
	due     time.Duration
	faulted bool // whether it has met its fault
}

func (b *broker) Subscribe(context.Context, driver.Consumer) (driver.Subscription, error) {
	return nil, errors.New("queuetest has no use for Run; pass the consumer to Consume, and call Deliver")
}

func (b *broker) Send(_ context.Context, q driver.Queue, batch []driver.Outgoing) error {
	for _, out := range batch {
		b.mu.Lock()
		m := driver.Message{
			Queue: q, ID: cmp.Or(out.ID, rand.Text()), Body: bytes.Clone(out.Body), Header: out.Header,
			Attempt: 1, Timestamp: b.start.Add(b.now), FreeHandBack: true,
		}
		b.sent = append(b.sent, m)
		b.mu.Unlock()
		b.put(&message{Message: m}, out.Delay)
	}
	return nil
}

func (b *broker) sentTo(queue string) (bodies [][]byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, m := range b.sent {
		if m.Queue.Name == queue {
			bodies = append(bodies, m.Body)
		}
	}
	return bodies
}

// queues returns the queue of each message that has been sent.
func (b *broker) queues() (names []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, m := range b.sent {
		names = append(names, m.Queue.Name)
	}
	return names
}

// put lets m wait behind those that are due no later.
func (b *broker) put(m *message, delay time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	m.due = b.now + delay
	i, _ := slices.BinarySearchFunc(b.waiting, m.due+1, func(m *message, due time.Duration) int { return cmp.Compare(m.due, due) })
	b.waiting = slices.Insert(b.waiting, i, m)
}

// next takes the first wanted message that is due by a time, and moves the clock to it.
func (b *broker) next(by time.Duration, wanted func(*message) bool) *message {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.IndexFunc(b.waiting, wanted)
	if i < 0 || b.waiting[i].due > by {
		return nil
	}
	m := b.waiting[i]
	b.waiting, b.now = slices.Delete(b.waiting, i, i+1), max(b.now, m.due)
	return m
}

func (b *broker) settle(m *message, s driver.Settlement) {
	if s.Action == driver.Retry {
		m.Attempt, m.LastError = m.Attempt+1, s.Error
	}
	if s.Action != driver.Ack {
		b.put(m, s.Delay)
	}
}

// advance moves the clock on by d, and returns the time.
func (b *broker) advance(d time.Duration) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.now += max(d, 0)
	return b.now
}

package adapter

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// pollInterval is how long Fetch waits before it reads an empty queue again.
const pollInterval = 10 * time.Millisecond

// A subscription is one consumer's view of a queue. It implements [driver.Subscription].
type subscription struct {
	broker    *Broker
	queue     string
	leaseTime time.Duration
}

// A lease is the Receipt of one delivery. Each delivery of a message gets a new lease.
type lease struct {
	message *storedMessage
}

// leasedMessage returns the stored message of a delivery. It returns nil if the delivery is stale: it has
// been settled, or its lease ran out and the message was delivered again. The caller holds Broker.mu.
func leasedMessage(delivery *driver.Message) *storedMessage {
	receipt := delivery.Receipt.(*lease)
	if receipt.message.lease != receipt {
		return nil
	}
	return receipt.message
}

// Fetch waits until a message is visible, or ctx ends.
func (s *subscription) Fetch(ctx context.Context, limit int) ([]*driver.Message, error) {
	for {
		if deliveries := s.leaseVisible(limit); len(deliveries) > 0 {
			return deliveries, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// leaseVisible delivers up to limit visible messages, and hides them for the time of a lease.
func (s *subscription) leaseVisible(limit int) []*driver.Message {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()

	now := time.Now()
	var deliveries []*driver.Message
	for _, msg := range s.broker.queues[s.queue] {
		if len(deliveries) == limit {
			break
		}
		if msg.visibleAt.After(now) {
			continue
		}

		msg.attempts++
		msg.visibleAt = now.Add(s.leaseTime)
		msg.lease = &lease{message: msg}
		deliveries = append(deliveries, &driver.Message{
			ID:           msg.id,
			Body:         bytes.Clone(msg.body),
			Header:       maps.Clone(msg.header),
			Timestamp:    msg.sentAt,
			Attempt:      msg.attempts,
			LastError:    msg.lastError,
			FreeHandBack: true, // Settle does not count a delivery that is handed back.
			Receipt:      msg.lease,
		})
	}
	return deliveries
}

// Extend starts the leases of deliveries again.
func (s *subscription) Extend(_ context.Context, deliveries []*driver.Message) error {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()

	for _, delivery := range deliveries {
		if msg := leasedMessage(delivery); msg != nil {
			msg.visibleAt = time.Now().Add(s.leaseTime)
		}
	}
	return nil
}

// Settle ends deliveries in the way that the runtime has decided.
func (s *subscription) Settle(_ context.Context, settlements []driver.Settlement) error {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()

	for _, settlement := range settlements {
		msg := leasedMessage(settlement.Message)
		if msg == nil {
			continue // A stale or repeated settlement is not an error, and changes nothing.
		}

		msg.lease = nil
		msg.visibleAt = time.Now().Add(settlement.Delay)
		switch settlement.Action {
		case driver.Ack:
			s.remove(msg)
		case driver.Retry:
			msg.lastError = settlement.Error
		case driver.HandBack:
			msg.attempts--
		}
	}
	return nil
}

// remove deletes a message from the queue. The caller holds Broker.mu.
func (s *subscription) remove(msg *storedMessage) {
	queue := s.broker.queues[s.queue]
	i := slices.Index(queue, msg)
	s.broker.queues[s.queue] = slices.Delete(queue, i, i+1)
}

// Close has nothing to free. Messages that are still leased become visible when their leases run out.
func (s *subscription) Close() error { return nil }

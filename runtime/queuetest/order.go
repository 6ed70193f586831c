package queuetest

import "github.com/qgen-go/qgen/runtime/driver"

// This file is the broker's part of order_by. As in the SQL stores, only the first message of an order key can be
// due. A message gets its place when its turn first comes, as only its consumer can read its order key.

// An orderKey identifies the messages of one queue that are handled one at a time.
type orderKey struct{ queue, value string }

// A heldKey is an order key whose first message has not been acked, or has become a dead letter that blocks it.
type heldKey struct {
	id     orderKey
	first  *message
	behind []*message // in the order of their sends
}

// PushInOrder implements [driver.OrderedPusher].
func (b *broker) PushInOrder(q driver.Queue, o driver.Order) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.orders[q.Name] = o
}

// admit reports whether m may be delivered now. If not, m waits behind the other messages of its order key.
func (b *broker) admit(m *message) bool {
	b.mu.Lock()
	defer b.mu.Unlock()

	queue := m.delivery.Queue.Name
	order, isOrdered := b.orders[queue]
	if !isOrdered || m.isFirst() {
		return true
	}
	id := orderKey{queue: queue, value: order.KeyOf(m.delivery.Body)}
	if id.value == "" {
		return true
	}

	m.key = b.heldKeys[id]
	if m.key != nil {
		m.key.behind = append(m.key.behind, m)
		return false
	}
	m.key = &heldKey{id: id, first: m}
	b.heldKeys[id] = m.key
	return true
}

// isFirst reports whether m holds an order key. A copy of such a message does not.
func (m *message) isFirst() bool { return m.key != nil && m.key.first == m }

// advance makes the message after m due, if m holds an order key. The caller holds b.mu.
func (b *broker) advance(m *message) {
	if !m.isFirst() {
		return
	}
	key := m.key
	if len(key.behind) == 0 {
		key.first = nil
		delete(b.heldKeys, key.id)
		return
	}
	key.first, key.behind = key.behind[0], key.behind[1:]
	b.enqueue(key.first, 0)
}

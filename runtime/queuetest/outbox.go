package queuetest

import (
	"slices"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// This file moves messages from the store's outbox to the broker. One that can be cancelled also keeps its row until
// it is delivered, so that a cancel works as it does in production, also in a transaction.

func (q *Queues) route() driver.Route { return driver.Route{Scope: q.config.Scope, Relay: true} }

// relay gives the broker the messages that have been sent through the store or redriven, and takes from it those
// that have been cancelled.
func (q *Queues) relay() {
	q.t.Helper()
	ctx := q.t.Context()
	outbox, err := q.tables.OutboxMessages(ctx, q.config.Scope)
	check(q.t, err)

	rows := map[string]int64{}
	for _, m := range outbox {
		id := m.Outgoing.ID
		if _, isKnown := q.cancellable[id]; !isKnown {
			q.forward(m)
		}
		if m.Outgoing.CancelKey != "" {
			rows[id] = m.Seq
		} else {
			check(q.t, q.tables.DeleteMessage(ctx, m.Seq))
		}
	}

	for id := range q.cancellable {
		if _, stillWaits := rows[id]; !stillWaits {
			q.broker.cancel(id)
		}
	}
	q.cancellable = rows
}

func (q *Queues) forward(m sqlstore.OutboxMessage) {
	q.t.Helper()
	if q.broker.redrive(messageID{queue: m.Queue.Name, id: m.Outgoing.ID}) {
		return
	}
	out := m.Outgoing
	out.Delay, out.At = 0, m.DueAt
	check(q.t, q.broker.Send(q.t.Context(), m.Queue, []driver.Outgoing{out}))
}

// endCancellable deletes the row of a message that is about to be delivered, if it has one.
func (q *Queues) endCancellable(m *message) {
	q.t.Helper()
	if seq, ok := q.cancellable[m.delivery.ID]; ok {
		check(q.t, q.tables.DeleteMessage(q.t.Context(), seq))
		delete(q.cancellable, m.delivery.ID)
	}
}

// cancel removes a message, as if it had never been sent.
func (b *broker) cancel(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = slices.DeleteFunc(b.waiting, func(m *message) bool { return m.delivery.ID == id })
	b.sent = slices.DeleteFunc(b.sent, func(m driver.Message) bool { return m.ID == id })
}

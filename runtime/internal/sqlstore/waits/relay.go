package waits

import (
	"context"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A pollable is a subscription of package queue.
type pollable interface {
	driver.Subscription
	driver.Poller
}

// An outbox is a subscription that records the waits of the delayed messages that leave it.
type outbox struct {
	pollable
	waits *Table
}

// RecordingRelays returns a subscription to an outbox that records the wait of each delayed message that is acked.
// For any other message it runs no further statement.
func (t *Table) RecordingRelays(sub driver.Subscription) driver.Subscription {
	if !t.exists {
		return sub
	}
	return outbox{pollable: sub.(pollable), waits: t}
}

// Settle records the waits before it deletes their messages, so that a sweep always sees one or the other.
func (o outbox) Settle(ctx context.Context, settlements []driver.Settlement) error {
	firstSent := map[string]int64{} // by queue
	for _, s := range settlements {
		if s.Action != driver.Ack || !queue.WasDelayed(s.Message) {
			continue
		}
		name, sentAt := s.Message.Queue.Name, s.Message.Timestamp.UnixMilli()
		if first, ok := firstSent[name]; !ok || sentAt < first {
			firstSent[name] = sentAt
		}
	}
	for name, sentAt := range firstSent {
		if err := o.waits.recordRelay(ctx, name, sentAt); err != nil {
			return err
		}
	}
	return o.pollable.Settle(ctx, settlements)
}

// hourOfYear is the id of the row for the messages that are relayed now. It repeats after 366 days, which bounds the
// table in a database where nothing sweeps.
const hourOfYear = `({now} - {now} % 3600000) % 31622400000`

// recordRelay records a wait without a scope, since the consumer of a queue need not have the scope of its sender.
func (t *Table) recordRelay(ctx context.Context, queue string, sentAt int64) error {
	query := t.insert(`(?, '', '`+causeDelay+`', `+hourOfYear+`, ?, {now})`) + ` ended_at = {now},
		started_at = CASE WHEN qgen_waits.started_at < ? THEN qgen_waits.started_at ELSE ? END`
	// The write is urgent, because the lease of a message that is being settled is no longer extended.
	return t.exec(ctx, sqldb.Urgent, query, queue, sentAt, sentAt, sentAt)
}

package queue

import (
	"context"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// Outbox returns a subscription to all messages in the outbox of a scope.
func (t *Table) Outbox(scope string, lease time.Duration) driver.Subscription {
	return t.subscribe(OutboxPrefix+scope, "", lease)
}

// OutboxFor returns a subscription to the messages in the outbox of the route's scope that are for
// the route's broker, or that name no broker.
func (t *Table) OutboxFor(route driver.Route, lease time.Duration) driver.Subscription {
	return t.subscribe(OutboxPrefix+route.Scope, " AND "+isForBroker(route.Broker), lease)
}

// Stranded implements [driver.SharedOutbox].
func (t *Table) Stranded(ctx context.Context, route driver.Route, age time.Duration) (int, error) {
	query := `SELECT COUNT(*) FROM qgen_messages WHERE lane = ? AND due_at < {now} - ? AND NOT ` +
		isForBroker(route.Broker)
	var count int
	err := t.db.Read(ctx, func(r sqldb.Runner) error {
		_, err := r.First(query, r.WithFreshPlan(OutboxPrefix+route.Scope, sqldb.Millis(age)), &count)
		return err
	})
	return count, err
}

// An OutboxMessage is a message that waits in the outbox.
type OutboxMessage struct {
	Seq      int64           // identifies the row, for [Table.Delete]
	Queue    driver.Queue    // has only its Name
	Outgoing driver.Outgoing // has its delay, its header, and its CancelKey if it can be cancelled
	// DueAt is when a delayed message is due, on the clock of [Table.SetOutboxClock] if the outbox has one. It is zero
	// for a message without a delay, or with a time that had passed.
	DueAt time.Time
}

// ListOutbox returns the messages in the outbox of a scope, due or not, in the order in which they
// were sent. It does not lease them.
func (t *Table) ListOutbox(ctx context.Context, scope string) ([]OutboxMessage, error) {
	const query = `SELECT seq, queue, id, body, header, due_at - sent_at, due_at, COALESCE(receipt, '')
		FROM qgen_messages WHERE lane = ? ORDER BY seq`
	var messages []OutboxMessage
	err := t.db.Read(ctx, func(r sqldb.Runner) error {
		var m OutboxMessage
		var header []byte
		var delayMillis int64
		var receipt string
		dest := []any{
			&m.Seq, &m.Queue.Name, &m.Outgoing.ID, &m.Outgoing.Body, &header, &delayMillis, sqldb.ScanTime(&m.DueAt),
			&receipt,
		}
		messages = nil
		return r.Each(query, []any{OutboxPrefix + scope}, dest, func() {
			var sent sentWith
			m.Outgoing.Header, sent = decodeHeader(header)
			m.Outgoing.Delay = sqldb.FromMillis(delayMillis)
			m.Outgoing.CancelKey = ""
			if strings.HasPrefix(receipt, cancelPrefix) {
				m.Outgoing.CancelKey = sent.cancelKey
			}
			if delayMillis == 0 {
				m.DueAt = time.Time{}
			}
			messages = append(messages, m)
		})
	})
	if err != nil {
		return nil, err
	}
	return messages, nil
}

// Delete deletes a message, whether or not it is leased.
func (t *Table) Delete(ctx context.Context, seq int64) error {
	statements := []sqldb.Statement{{Query: `DELETE FROM qgen_messages WHERE seq = ?`, Args: []any{seq}}}
	if t.config.Outdated == nil {
		deleteEntry := sqldb.Statement{Query: `DELETE FROM qgen_cancellable WHERE seq = ?`, Args: []any{seq}}
		statements = append(statements, deleteEntry)
	}
	return t.db.ExecAll(ctx, statements...)
}

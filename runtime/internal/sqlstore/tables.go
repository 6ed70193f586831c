package sqlstore

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Tables gives qgen's own tools the operations on a store's tables that package driver has no
// interface for. They are not methods of [Store], because each adapter exports all of those.
type Tables struct{ console Console }

// TablesOf returns the tables of a database from package sqlite, postgres, mysql or worker.
// It returns false for any other value.
func TablesOf(adapter any) (*Tables, bool) {
	console, ok := ConsoleOf(adapter)
	return &Tables{console}, ok
}

// An OutboxMessage is a message that waits in the outbox.
type OutboxMessage struct {
	Seq      int64           // identifies the row, for [Tables.DeleteMessage]
	Queue    driver.Queue    // has only its Name
	Outgoing driver.Outgoing // has the delay that it was sent with, and no header
}

// OutboxMessages returns the messages in the outbox of a scope, due or not, in the order in which
// they were sent. It does not lease them.
func (t *Tables) OutboxMessages(ctx context.Context, scope string) ([]OutboxMessage, error) {
	const query = `SELECT seq, queue, id, body, due_at - sent_at FROM qgen_messages WHERE lane = ? ORDER BY seq`
	columns := func(m *OutboxMessage) []any {
		return []any{&m.Seq, &m.Queue.Name, &m.Outgoing.ID, &m.Outgoing.Body, &m.Outgoing.Delay}
	}
	messages, err := Select(ctx, t.console, columns, query, Outbox+scope)
	for i := range messages {
		messages[i].Outgoing.Delay *= time.Millisecond // The table holds milliseconds.
	}
	return messages, err
}

// DeleteMessage deletes a message that [Tables.OutboxMessages] has returned.
func (t *Tables) DeleteMessage(ctx context.Context, seq int64) error {
	return t.console.Commit(ctx, Statement{Query: `DELETE FROM qgen_messages WHERE seq = ?`, Args: []any{seq}})
}

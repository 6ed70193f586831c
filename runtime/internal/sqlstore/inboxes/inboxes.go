// Package inboxes keeps the snoozed messages of queues that another broker carries. It owns the table qgen_inboxes,
// and its SQL is the same on every database.
//
// The messages are rows of qgen_messages, in the lane that an ordered queue has for its inbox. So a queue that gains
// order_by finds them, and so do the operator's commands. The table only lists those lanes, so that one statement
// can look into each without reading its messages. No row of it is ever deleted.
package inboxes

import (
	"context"
	"sync"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// NextDue is an expression for the time at which the inbox in the row i of qgen_inboxes next has a message due.
// It is NULL for an empty inbox.
//
// Without the lane in its ORDER BY, MySQL would read and sort all messages of the inbox.
const NextDue = `(SELECT m.due_at FROM qgen_messages m WHERE m.lane = i.lane ORDER BY m.lane, m.due_at LIMIT 1)`

// A Table implements the methods that [driver.SnoozeKeeper] adds. It is safe for concurrent use.
type Table struct {
	db          *sqldb.DB
	messages    *queue.Table
	unsupported error
	listed      sync.Map // has a key for each lane that is known to have its row
}

// New returns the inboxes in db. If the database's tables are too old to have any, unsupported says so.
func New(db *sqldb.DB, messages *queue.Table, unsupported error) *Table {
	return &Table{db: db, messages: messages, unsupported: unsupported}
}

// KeepSnoozed implements [driver.SnoozeKeeper].
func (t *Table) KeepSnoozed(ctx context.Context, scope string, q driver.Queue, batch []driver.Snoozed) error {
	if t.unsupported != nil {
		return t.unsupported
	}
	lane := queue.InboxLane(scope, q.Name)
	rows := make([]queue.Row, len(batch))
	for i, each := range batch {
		rows[i] = queue.Row{Lane: lane, DueAt: sqldb.Millis(each.Delay), Message: each.Message}
		rows[i].Message.Queue = q
		rows[i].Message.Header = queue.WithoutStoreHeaders(each.Message.Header)
	}

	// The row comes first, so that no message is ever in an inbox that nobody looks into.
	if err := t.list(ctx, scope, q.Name, lane); err != nil {
		return err
	}
	defer t.messages.Notify(lane)
	return t.db.Write(ctx, sqldb.Normal, func(r sqldb.Runner) error {
		return t.messages.InsertDelayedRows(r.Context, r.Conn.ExecContext, rows)
	})
}

// list makes sure that the table has the row of an inbox.
func (t *Table) list(ctx context.Context, scope, name, lane string) error {
	if _, isListed := t.listed.Load(lane); isListed {
		return nil
	}
	const insert = `INSERT INTO qgen_inboxes (scope, queue, lane) VALUES (?, ?, ?) {if new}`
	_, err := t.db.Change(ctx, sqldb.Normal, insert, scope, name, lane)
	if err == nil {
		t.listed.Store(lane, true)
	}
	return err
}

// SubscribeToSnoozed implements [driver.SnoozeKeeper].
func (t *Table) SubscribeToSnoozed(scope string, c driver.Consumer) driver.PollSubscription {
	return t.messages.SubscribeToInbox(scope, c)
}

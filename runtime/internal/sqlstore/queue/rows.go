package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/internal/split"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// This file has the statements with which another part, such as order, keeps messages in lanes of its own.

// Never is a value of due_at that no clock reaches. In a lane that nobody fetches from, Never plus a number
// sorts the messages.
const Never = 1 << 52

// A Row is a message together with its place in the table.
type Row struct {
	Lane  string
	DueAt int64
	// Message gives the other columns. Its ID and Timestamp may be zero, for a new message. Its Attempt is
	// the number that its next delivery will have, or zero.
	Message driver.Message
}

// InsertRows stores rows with exec, in their order. It wakes no consumer.
func (t *Table) InsertRows(ctx context.Context, exec ExecFunc, rows []Row) error {
	return t.insertRows(ctx, exec, "?", rows)
}

// InsertDelayedRows is like [Table.InsertRows], but counts the DueAt of each row from the present time.
func (t *Table) InsertDelayedRows(ctx context.Context, exec ExecFunc, rows []Row) error {
	return t.insertRows(ctx, exec, "{now} + ?", rows)
}

// insertRows takes the expression for the column due_at, whose argument is the DueAt of a row.
func (t *Table) insertRows(ctx context.Context, exec ExecFunc, dueAt string, rows []Row) error {
	const (
		insert = `INSERT INTO {qualifier}qgen_messages
			(id, lane, queue, retention_seconds, header, body, attempts, last_error, due_at, sent_at) VALUES `
		argsPerRow = 10
	)
	values := `(?, ?, ?, ?, ?, ?, ?, NULLIF(?, ''), ` + dueAt + `, COALESCE(?, {now}))`
	sizeOf := func(row Row) int { return len(row.Message.Body) }
	for part := range split.Within(rows, t.maxRows(argsPerRow), driver.MaxBatchBytes, sizeOf) {
		args := make([]any, 0, len(part)*argsPerRow)
		for _, row := range part {
			m := row.Message
			var sentAt any
			if !m.Timestamp.IsZero() {
				sentAt = m.Timestamp.UnixMilli()
			}
			args = append(args, cmp.Or(m.ID, rand.Text()), row.Lane, m.Queue.Name, int64(m.Queue.Retention/time.Second),
				EncodeHeader(driver.Route{}, m.Header), sqldb.Blob(m.Body), max(m.Attempt-1, 0), m.LastError,
				row.DueAt, sentAt)
		}
		if _, err := exec(ctx, t.Qualify(insert+sqldb.Rows(values, len(part))), args...); err != nil {
			return err
		}
	}
	return nil
}

// Move puts messages in another lane. They keep their due_at.
func (t *Table) Move(r sqldb.Runner, lane string, seqs []int64) error {
	d := &t.config.Dialect
	return d.execOnRows(r, d.Update+" SET lane = ?", seqs, lane)
}

// MakeDue puts messages in a lane, behind those that are due there already. It wakes no consumer.
func (t *Table) MakeDue(r sqldb.Runner, lane string, seqs []int64) error {
	d := &t.config.Dialect
	return d.execOnRows(r, d.Update+" SET lane = ?, due_at = {now}", seqs, lane)
}

// Announce tells other processes, once the transaction of r has committed, that a lane has a due message.
// It does nothing on a database whose consumers poll.
func (t *Table) Announce(r sqldb.Runner, lane string) error {
	if t.config.Dialect.Notify == "" {
		return nil
	}
	return r.Exec(t.announceStatement(), lane)
}

func (t *Table) announceStatement() string { return fmt.Sprintf(t.config.Dialect.Notify, "SELECT 1") }

// SubscribeToLane returns a subscription to the due messages of a lane.
func (t *Table) SubscribeToLane(lane string, lease time.Duration) driver.Subscription {
	return t.subscribe(lane, "", lease)
}

// SubscribeToInbox returns a subscription to the due messages of a queue's inbox.
func (t *Table) SubscribeToInbox(scope string, c driver.Consumer) driver.PollSubscription {
	return t.subscribe(InboxLane(scope, c.Queue.Name), "", c.Lease)
}

// Seq returns the row of a message that a subscription has delivered.
func Seq(m *driver.Message) int64 { return receiptOf(m).seq }

// Remove deletes delivered messages, as an ack does. It skips each that has been fetched again since.
func (t *Table) Remove(r sqldb.Runner, msgs []*driver.Message) error {
	d := &t.config.Dialect
	return d.execOnLeased(r, msgs, d.Delete)
}

// RemoveOne is like [Table.Remove], and reports whether it has deleted the message.
func (t *Table) RemoveOne(r sqldb.Runner, m *driver.Message) (bool, error) {
	receipt := receiptOf(m)
	query := t.config.Dialect.Delete + " WHERE receipt = ? AND seq = ?"
	return r.Change(query, r.WithFreshPlan(receipt.token, receipt.seq)...)
}

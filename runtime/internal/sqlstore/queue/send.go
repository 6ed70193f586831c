package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qgen-go/qgen/internal/split"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

const (
	insertColumns = "(id, lane, queue, retention_seconds, header, body, sent_at, due_at)"
	insertRow     = "(?, ?, ?, ?, ?, ?, {now}, {now} + ?)"
	argsPerRow    = 7

	// InsertInto starts a statement that sends the rows of a SELECT as messages.
	InsertInto = "INSERT INTO qgen_messages " + insertColumns
)

// Send implements [driver.Sender].
func (t *Table) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	defer t.Notify(t.Lane(driver.Route{}, q.Name))
	insert := func(r sqldb.Runner) error { return t.InsertIn(r.Context, TxOf(r.Conn), driver.Route{}, q, batch) }
	if slices.ContainsFunc(batch, hasCancelKey) {
		return t.db.WriteAtomically(ctx, insert) // A message without its entry could not be cancelled.
	}
	return t.db.Write(ctx, sqldb.Normal, insert)
}

// InsertIn writes a batch of any size in tx, and returns the errors of tx unchanged. It wakes no consumer.
func (t *Table) InsertIn(
	ctx context.Context, tx Tx, route driver.Route, q driver.Queue, batch []driver.Outgoing,
) error {
	if err := cmp.Or(route.Check(q), route.CheckHeaders(batch)); err != nil {
		return err
	}
	if slices.ContainsFunc(batch, isDelayed) {
		return t.insertWithDelays(ctx, tx, route, q, batch)
	}
	return t.insert(ctx, tx.Exec, t.Lane(route, q.Name), route, q, batch)
}

// Insert is like [Table.InsertIn], for a caller that can run no query.
func (t *Table) Insert(
	ctx context.Context, exec ExecFunc, route driver.Route, q driver.Queue, batch []driver.Outgoing,
) error {
	return t.InsertIn(ctx, Tx{Exec: exec}, route, q, batch)
}

// InsertInLane is like [Table.Insert], for a lane that no route leads to.
func (t *Table) InsertInLane(
	ctx context.Context, exec ExecFunc, lane string, q driver.Queue, batch []driver.Outgoing,
) error {
	return t.insert(ctx, exec, lane, driver.Route{}, q, batch)
}

func (t *Table) insert(
	ctx context.Context, exec ExecFunc, lane string, route driver.Route, q driver.Queue, batch []driver.Outgoing,
) error {
	retention := int64(q.Retention / time.Second)
	sizeOf := func(m driver.Outgoing) int { return len(m.Body) }
	for chunk := range split.Within(batch, t.maxRows(argsPerRow), driver.MaxBatchBytes, sizeOf) {
		args := make([]any, 0, len(chunk)*argsPerRow+1)
		for _, m := range chunk {
			id := cmp.Or(m.ID, rand.Text())
			header := EncodeHeader(route, m.Header)
			args = append(args, id, lane, q.Name, retention, header, sqldb.Blob(m.Body), sqldb.Millis(m.Delay))
		}
		if t.config.Dialect.Notify != "" {
			args = append(args, lane)
		}

		query := t.insertOne
		if len(chunk) > 1 {
			query = t.insertStatement(len(chunk))
		}
		if _, err := exec(ctx, query, args...); err != nil {
			return err
		}
	}
	return nil
}

// maxRows returns how many messages one statement may insert.
func (t *Table) maxRows(argsPerRow int) int {
	if maxArgs := t.db.Dialect().MaxArgs; maxArgs > 0 {
		return maxArgs / argsPerRow
	}
	return driver.MaxBatchCount
}

// insertStatement returns the finished SQL that inserts a number of messages.
func (t *Table) insertStatement(rows int) string {
	query := "INSERT INTO {qualifier}qgen_messages " + insertColumns + " VALUES " + sqldb.Rows(insertRow, rows)
	if notify := t.config.Dialect.Notify; notify != "" {
		query = fmt.Sprintf(notify, query)
	}
	return t.Qualify(query)
}

// Qualify returns the finished SQL for a statement of a send, which has {qualifier} before the name of its table.
// The owner of the send's transaction may have changed its search path.
func (t *Table) Qualify(query string) string {
	// The qualifier goes in last, as the name of a schema can hold a ? or a brace.
	return strings.ReplaceAll(t.db.Dialect().Expand(query), "{qualifier}", t.config.Qualifier)
}

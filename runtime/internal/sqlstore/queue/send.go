package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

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

// An ExecFunc runs a statement in some transaction. The statement's result is not used.
type ExecFunc func(ctx context.Context, query string, args ...any) (sql.Result, error)

// Send implements [driver.Sender].
func (t *Table) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	defer t.Notify(t.Lane(driver.Route{}, q.Name))
	return t.db.Write(ctx, sqldb.Normal, func(r sqldb.Runner) error {
		return t.Insert(r.Context, r.Conn.ExecContext, driver.Route{}, q, batch)
	})
}

// SendIn sends a batch with exec, which belongs to a transaction of the application's own.
func (t *Table) SendIn(
	ctx context.Context, exec ExecFunc, route driver.Route, q driver.Queue, batch []driver.Outgoing,
) error {
	err := t.Insert(ctx, exec, route, q, batch)
	errs := &t.db.Dialect().Errors
	if errs.CauseOf(err) == sqldb.ReadOnly {
		t.db.DropConnections()
		// The application holds its connection until it has rolled back, and would get the same one next.
		t.db.DropConnectionsSoon()
	}
	return errs.Explain(err)
}

// Insert writes a batch with exec, and returns the error of exec unchanged. It wakes no consumer.
func (t *Table) Insert(
	ctx context.Context, exec ExecFunc, route driver.Route, q driver.Queue, batch []driver.Outgoing,
) error {
	if err := route.Check(q); err != nil {
		return err
	}
	lane := t.Lane(route, q.Name)
	retention := int64(q.Retention / time.Second)
	rowsPerStatement := max(len(batch), 1)
	if maxArgs := t.db.Dialect().MaxArgs; maxArgs > 0 {
		rowsPerStatement = maxArgs / argsPerRow
	}

	for chunk := range slices.Chunk(batch, rowsPerStatement) {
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

// insertStatement returns the finished SQL that inserts a number of messages.
func (t *Table) insertStatement(rows int) string {
	// The table's name is qualified, as the owner of the transaction may have changed its search path.
	query := "INSERT INTO {qualifier}qgen_messages " + insertColumns + " VALUES " + sqldb.Rows(insertRow, rows)
	if notify := t.config.Dialect.Notify; notify != "" {
		query = fmt.Sprintf(notify, query)
	}
	// The qualifier goes in last, as the name of a schema can hold a ? or a brace.
	return strings.Replace(t.db.Dialect().Expand(query), "{qualifier}", t.config.Qualifier, 1)
}

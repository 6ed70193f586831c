package queue

import (
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// This file builds the statements that insert the messages of an ordinary send, and their arguments.

const (
	insertColumns = "(id, lane, queue, retention_seconds, header, body, sent_at, due_at)"
	insertRow     = "(?, ?, ?, ?, ?, ?, {now}, {now} + ?)"
	argsPerRow    = 7

	// InsertInto starts a statement that sends the rows of a SELECT as messages.
	InsertInto = "INSERT INTO qgen_messages " + insertColumns

	insertIntoQualified = "INSERT INTO {qualifier}qgen_messages " + insertColumns

	// insertFromArrays is PostgreSQL's statement for any number of messages. The bodies are joined in one argument,
	// because not every driver can pass an array of bytes. The subqueries read the clock only once, and hide the
	// length of the arrays from the planner, which would otherwise plan each short batch again.
	insertFromArrays = insertIntoQualified + ` SELECT m.id, ?::text, ?::text, ?::integer, NULLIF(m.header, ''),
		substring(?::bytea FROM m.start FOR m.size), (SELECT {now}), (SELECT {now})
		FROM unnest((SELECT ?::text[]), (SELECT ?::text[]), (SELECT ?::integer[]), (SELECT ?::integer[]))
		AS m (id, header, start, size)`
)

// An insertShape is what the text of an insert depends on.
type insertShape struct {
	rows      int // 0 for [insertFromArrays]
	announces bool
}

// newInsert returns the finished SQL and the arguments that insert a batch.
func (t *Table) newInsert(
	lane string, route driver.Route, q driver.Queue, batch []driver.Outgoing, announces bool,
) (query string, args []any) {
	shape := insertShape{rows: len(batch), announces: announces}
	if t.config.Dialect.HasArrays && len(batch) > 1 && !slices.ContainsFunc(batch, isDelayed) {
		shape.rows = 0
		args = argsAsArrays(lane, route, q, batch)
	} else {
		args = argsAsRows(lane, route, q, batch)
	}
	if announces {
		args = append(args, lane)
	}
	return t.insertStatement(shape), args
}

func (t *Table) insertStatement(shape insertShape) string {
	if query, ok := t.inserts.Load(shape); ok {
		return query.(string)
	}
	query := insertFromArrays
	if shape.rows > 0 {
		query = insertIntoQualified + " VALUES " + sqldb.Rows(insertRow, shape.rows)
	}
	if shape.announces {
		query = fmt.Sprintf(t.config.Dialect.Notify, query)
	}
	query = t.Qualify(query)
	t.inserts.Store(shape, query)
	return query
}

// argsAsRows returns the arguments of an insertRow for each message.
func argsAsRows(lane string, route driver.Route, q driver.Queue, batch []driver.Outgoing) []any {
	// These are converted to interfaces once, as each conversion allocates.
	var laneArg, queueArg, retention any = lane, q.Name, int64(q.Retention / time.Second)
	args := make([]any, 0, len(batch)*argsPerRow+1)
	for _, m := range batch {
		header := EncodeHeader(route, m.Header)
		args = append(args, idOf(m), laneArg, queueArg, retention, header, sqldb.Blob(m.Body), sqldb.Millis(m.Delay))
	}
	return args
}

// argsAsArrays returns the arguments of [insertFromArrays].
func argsAsArrays(lane string, route driver.Route, q driver.Queue, batch []driver.Outgoing) []any {
	total := 0
	for _, m := range batch {
		total += len(m.Body)
	}
	bodies := make([]byte, 0, total)
	var ids, headers, starts, sizes sqldb.Array
	for _, m := range batch {
		header, _ := EncodeHeader(route, m.Header).(string)
		ids.AddText(idOf(m))
		headers.AddText(header)
		starts.AddInt(int64(len(bodies) + 1))
		sizes.AddInt(int64(len(m.Body)))
		bodies = append(bodies, m.Body...)
	}
	return []any{
		lane, q.Name, int64(q.Retention / time.Second), bodies,
		ids.Literal(), headers.Literal(), starts.Literal(), sizes.Literal(),
	}
}

// idOf returns the id of a relayed message, or else a new one.
func idOf(m driver.Outgoing) string {
	if m.ID != "" {
		return m.ID
	}
	return rand.Text()
}

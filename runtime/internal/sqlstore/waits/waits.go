// Package waits tells a sweep which claims a waiting duplicate may still need. It owns the table qgen_waits, and its
// SQL is the same on every database.
//
// A claim must outlast each duplicate that was sent within keep_claims of it, however long that duplicate waits. So a
// sweep counts keep_claims back from the start of the earliest wait:
//
//   - A message in qgen_messages has waited since it was sent: behind a delay, a snooze, a blocked key or a pause.
//   - A delayed message that has been relayed is on its way through a broker. The relay records its wait.
//   - Behind a pause, messages can wait in a broker. The sweep records each pause that it sees, because qgen_pauses has
//     only the latest of each cause.
//
// A recorded wait counts until its messages have had keep_claims to arrive. Time in a pause is no part of that.
package waits

import (
	"context"
	"sync"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/pauses"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// The values of the column cause.
const (
	causeDelay = "delay"
	causePause = "pause"
)

// A Table is the table of waits. It is safe for concurrent use.
type Table struct {
	db       *sqldb.DB
	messages *queue.Table
	pauses   *pauses.Table
	exists   bool // Version 1 does not have it.

	largeScans sync.Map // has a largeScan for each queueInScope with many waiting messages
}

// New returns the table of waits in db. Unless exists is set, only the messages themselves count as waits.
func New(db *sqldb.DB, messages *queue.Table, pauses *pauses.Table, exists bool) *Table {
	return &Table{db: db, messages: messages, pauses: pauses, exists: exists}
}

type queueInScope struct{ scope, queue string }

// A span is a time from start to end, both in milliseconds.
type span struct{ start, end int64 }

// insert returns a statement that inserts a row, or else applies the assignments that follow to the existing one.
func (t *Table) insert(values string) string {
	return `INSERT INTO qgen_waits (queue, scope, cause, id, started_at, ended_at) VALUES ` + values + ` ` +
		t.db.Dialect().OrUpdate("queue, scope, cause, id")
}

func (t *Table) exec(ctx context.Context, p sqldb.Priority, query string, args ...any) error {
	return t.db.Write(ctx, p, func(r sqldb.Runner) error { return r.Exec(query, args...) })
}

package queue

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A Scoped is a queue in one scope.
type Scoped struct{ Queue, Scope string }

// ScopedColumns is the argument of [sqldb.Select] for a query of a queue and a scope.
func ScopedColumns(q *Scoped) []any { return []any{&q.Queue, &q.Scope} }

// A Location is a queue's name in the spec, with a lane that its messages are sent to, or a result of [GroupOf].
type Location struct{ Queue, Lane string }

// Locations returns each location that has a message.
func (t *Table) Locations(ctx context.Context) ([]Location, error) {
	columns := func(l *Location) []any { return []any{&l.Queue, &l.Lane} }
	return sqldb.Select(ctx, t.db, columns, `SELECT DISTINCT queue, `+LaneGroup+` FROM qgen_messages`)
}

// A Count counts the messages of one queue in one lane, or in one result of [GroupOf].
type Count struct {
	Queue, Lane string
	Total       int
	Due         int
	Leased      int       // whose lease has not ended
	Oldest      time.Time // when the oldest was sent

	Unstarted int       // how many are not due, and have had no attempt
	DueSince  time.Time // since when the one that has been due for longest is due, or zero
	// OldestFetched is when the oldest was sent, of those that have been fetched and not handed back. It may be zero.
	OldestFetched time.Time
}

// Count counts the messages of each queue in each lane. It reads the whole table.
func (t *Table) Count(ctx context.Context) ([]Count, error) {
	const query = `SELECT queue, ` + LaneGroup + `, COUNT(*), COUNT(CASE WHEN due_at <= {now} THEN 1 END),
			COUNT(CASE WHEN due_at > {now} AND receipt NOT LIKE '` + cancelPrefix + `%' THEN 1 END), MIN(sent_at),
			COUNT(CASE WHEN due_at > {now} AND attempts = 0 THEN 1 END),
			MIN(CASE WHEN due_at <= {now} THEN due_at END), MIN(CASE WHEN attempts > 0 THEN sent_at END)
		FROM qgen_messages WHERE NOT ` + isNotice + ` GROUP BY 1, 2`
	columns := func(c *Count) []any {
		return []any{
			&c.Queue, &c.Lane, &c.Total, &c.Due, &c.Leased, sqldb.ScanTime(&c.Oldest),
			&c.Unstarted, sqldb.ScanTime(&c.DueSince), sqldb.ScanTime(&c.OldestFetched),
		}
	}
	return sqldb.Select(ctx, t.db, columns, query)
}

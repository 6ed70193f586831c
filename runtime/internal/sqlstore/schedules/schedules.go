// Package schedules keeps the cursor of each schedule, and sends a tick in the transaction that moves it. It owns
// the table qgen_schedules, from which no row is ever swept.
package schedules

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A Table implements [driver.ScheduleKeeper]. It is safe for concurrent use.
type Table struct {
	db          *sqldb.DB
	messages    *queue.Table
	unsupported error
	clock       func() time.Time // nil for the database's own
}

// New returns the table of schedules in db. If the database's tables are too old to have one, unsupported says so.
func New(db *sqldb.DB, messages *queue.Table, unsupported error) *Table {
	return &Table{db: db, messages: messages, unsupported: unsupported}
}

// WithClock returns the same table, on the given clock in place of the database's. The message of a tick is still
// due at once.
func (t *Table) WithClock(now func() time.Time) *Table {
	withClock := *t
	withClock.clock = now
	return &withClock
}

// CheckSchedules implements [driver.ScheduleKeeper].
func (t *Table) CheckSchedules() error { return t.unsupported }

// cursorColumns are the columns that cursorFields scans. They can be NULL, as in an outer join.
const cursorColumns = `done_until, NULLIF(last_tick, 0), NULLIF(next_tick, 0), COALESCE(description, '')`

func cursorFields(c *driver.ScheduleCursor) []any {
	return []any{sqldb.ScanTime(&c.Position), sqldb.ScanTime(&c.LastTick), sqldb.ScanTime(&c.NextTick), &c.Description}
}

// ScheduleCursor implements [driver.ScheduleKeeper].
func (t *Table) ScheduleCursor(
	ctx context.Context, scope, queue string,
) (cursor driver.ScheduleCursor, now time.Time, err error) {
	// The join gives a row with the time even if there is no cursor.
	const query = `SELECT ` + cursorColumns + `, {now}
		FROM (SELECT 1 AS n) AS one LEFT JOIN qgen_schedules ON scope = ? AND queue = ?`
	text, args := t.db.Dialect().Inline(query, scope, queue)
	err = t.db.Read(ctx, func(r sqldb.Runner) error {
		_, err := r.First(text, args, append(cursorFields(&cursor), sqldb.ScanTime(&now))...)
		return err
	})
	if t.clock != nil {
		now = time.UnixMilli(t.clock().UnixMilli()).UTC()
	}
	return cursor, now, err
}

// A Schedule is the cursor of one queue in one scope.
type Schedule struct {
	Scope, Queue string
	driver.ScheduleCursor
}

// List returns the schedules of all scopes, sorted by queue and scope. Tables that are too old have none.
//
// It is for the status: Description says the schedule in words, LastTick is zero until a tick has been sent, and
// NextTick is the one to come. A NextTick that is minutes in the past means that no process is sending ticks:
// the consumers are down, a Worker has no cron trigger, or the schedule has been removed from the spec.
func (t *Table) List(ctx context.Context) ([]Schedule, error) {
	if t.unsupported != nil {
		return nil, nil
	}
	const query = `SELECT ` + cursorColumns + `, scope, queue FROM qgen_schedules ORDER BY queue, scope`
	columns := func(s *Schedule) []any { return append(cursorFields(&s.ScheduleCursor), &s.Scope, &s.Queue) }
	return sqldb.Select(ctx, t.db, columns, query)
}

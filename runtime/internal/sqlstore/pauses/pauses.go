// Package pauses records which queues are paused, and why. It owns the table qgen_pauses, and its SQL is the same
// on every database.
//
// A row is never deleted, so it also says when a queue was last paused. A queue has at most three.
package pauses

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/inboxes"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A Table implements [driver.PauseKeeper]. It is safe for concurrent use.
type Table struct {
	db          *sqldb.DB
	unsupported error
	clock       func() time.Time // nil for the database's own
}

// New returns the table of pauses in db. If the database's tables are too old to have one, unsupported says so.
func New(db *sqldb.DB, unsupported error) *Table { return &Table{db: db, unsupported: unsupported} }

// WithClock returns the same table, on the given clock in place of the database's.
func (t *Table) WithClock(now func() time.Time) *Table {
	return &Table{db: t.db, unsupported: t.unsupported, clock: now}
}

// CheckPauses implements [driver.PauseKeeper].
func (t *Table) CheckPauses() error { return t.unsupported }

// Pauses implements [driver.PauseKeeper].
func (t *Table) Pauses(ctx context.Context, scope string) (driver.Pauses, error) {
	if t.unsupported != nil {
		return driver.Pauses{}, t.unsupported
	}
	// A plan from the time when there were few messages might read all of them.
	args := t.db.Dialect().WithFreshPlan(scope, scope)
	return t.read(ctx, "p.scope = ?"+dueInboxes, args...)
}

// dueInboxes adds a row for each inbox of a scope to those of [Table.read].
const dueInboxes = ` UNION ALL SELECT {now}, i.scope, i.queue, '` + inboxRow + `', ` + inboxes.NextDue + `,
	NULL, NULL, '', '', '' FROM qgen_inboxes i WHERE i.scope = ?`

// inboxRow is the cause of a row of [Table.read] that is no pause. Its start is when an inbox has a message due.
const inboxRow = "inbox"

// read returns the records that meet a condition, sorted by queue, scope and cause, and the time.
func (t *Table) read(ctx context.Context, condition string, args ...any) (driver.Pauses, error) {
	// The join gives a row with the time even if there is no record.
	query := `SELECT {now}, COALESCE(p.scope, ''), COALESCE(p.queue, ''), COALESCE(p.cause, ''),
		NULLIF(p.started_at, 0), NULLIF(p.ends_at, 0), NULLIF(p.probe_at, 0),
		COALESCE(p.reason, ''), COALESCE(p.state, ''), COALESCE(p.version, '')
		FROM (SELECT 1 AS n) AS one LEFT JOIN qgen_pauses p ON ` + condition + ` ORDER BY 3, 2, 4`

	var found driver.Pauses
	columns := func(p *driver.Pause) []any {
		return []any{
			sqldb.ScanTime(&found.Now), &p.Scope, &p.Queue, (*string)(&p.Cause),
			sqldb.ScanTime(&p.Since), sqldb.ScanTime(&p.Until), sqldb.ScanTime(&p.NextProbe),
			&p.Reason, &p.State, &p.Version,
		}
	}
	query, args = t.db.Dialect().Inline(query, args...)
	rows, err := sqldb.Select(ctx, t.db, columns, query, args...)
	if err != nil {
		return driver.Pauses{}, err
	}
	for _, row := range rows {
		switch {
		case row.Cause == inboxRow && !row.Since.IsZero():
			if found.InboxDue == nil {
				found.InboxDue = map[string]time.Time{}
			}
			found.InboxDue[row.Queue] = row.Since
		case row.Cause != inboxRow && row.Cause != "":
			found.Records = append(found.Records, row)
		}
	}
	if t.clock != nil {
		found.Now = time.UnixMilli(t.clock().UnixMilli()).UTC()
	}
	return found, nil
}

// SwapPause implements [driver.PauseKeeper].
func (t *Table) SwapPause(ctx context.Context, p driver.Pause, replaces string) (bool, error) {
	if t.unsupported != nil {
		return false, t.unsupported
	}
	const (
		insert = `INSERT INTO qgen_pauses (started_at, ends_at, probe_at, reason, state, version, scope, queue, cause)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) {if new}`
		update = `UPDATE qgen_pauses SET started_at = ?, ends_at = ?, probe_at = ?, reason = ?, state = ?, version = ?
			WHERE scope = ? AND queue = ? AND cause = ? AND version = ?`
	)
	args := []any{
		sqldb.StoredTime(p.Since), sqldb.StoredTime(p.Until), sqldb.StoredTime(p.NextProbe),
		p.Reason, p.State, p.Version, p.Scope, p.Queue, string(p.Cause),
	}
	// The write is urgent: it may renew the lease of a probe, and a pause must not wait behind handlers.
	if replaces == "" {
		return t.db.Change(ctx, sqldb.Urgent, insert, args...)
	}
	return t.db.Change(ctx, sqldb.Urgent, update, append(args, replaces)...)
}

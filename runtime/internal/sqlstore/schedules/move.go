package schedules

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

const (
	insertCursor = `INSERT INTO qgen_schedules (done_until, last_tick, next_tick, description, scope, queue)
		VALUES (?, ?, ?, ?, ?, ?) {if new}`

	whereAt      = ` WHERE scope = ? AND queue = ? AND done_until = ?`
	updateCursor = `UPDATE qgen_schedules SET done_until = ?, last_tick = ?, next_tick = ?, description = ?` + whereAt
	// failUnlessAt inserts a row that the table refuses, unless the cursor is at a position.
	failUnlessAt = `INSERT INTO qgen_schedules (scope) SELECT NULL
		WHERE NOT EXISTS (SELECT 1 FROM qgen_schedules` + whereAt + `)`
)

// MoveScheduleCursor implements [driver.ScheduleKeeper].
func (t *Table) MoveScheduleCursor(
	ctx context.Context, route driver.Route, q driver.Queue, from time.Time, to driver.ScheduleCursor,
	batch []driver.Outgoing,
) (moved bool, err error) {
	args := []any{
		sqldb.StoredTime(to.Position), sqldb.StoredTime(to.LastTick), sqldb.StoredTime(to.NextTick),
		to.Description, route.Scope, q.Name,
	}
	if from.IsZero() {
		return t.db.Change(ctx, sqldb.Normal, insertCursor, args...)
	}
	args = append(args, sqldb.StoredTime(from))
	if len(batch) == 0 {
		return t.db.Change(ctx, sqldb.Normal, updateCursor, args...)
	}

	defer t.messages.Notify(t.messages.Lane(route, q.Name))
	send := func(r sqldb.Runner) error { return t.messages.Insert(r.Context, r.Conn.ExecContext, route, q, batch) }
	if t.db.CanReadAfterWrite() {
		err = t.db.WriteAtomically(ctx, func(r sqldb.Runner) (err error) {
			moved, err = r.Change(updateCursor, args...)
			if !moved || err != nil {
				return err
			}
			return send(r)
		})
		return moved && err == nil, err
	}

	// A batch cannot see whether its update has changed a row, so it fails as a whole if the cursor has moved.
	err = t.db.WriteAtomically(ctx, func(r sqldb.Runner) error {
		if err := r.Exec(failUnlessAt, route.Scope, q.Name, sqldb.StoredTime(from)); err != nil {
			return err
		}
		if err := r.Exec(updateCursor, args...); err != nil {
			return err
		}
		return send(r)
	})
	if err != nil && t.hasLeft(ctx, route.Scope, q.Name, from) {
		return false, nil
	}
	return err == nil, err
}

// hasLeft reports whether a cursor is known to be no longer at a position. That explains a failed batch, the text
// of whose error is no contract.
func (t *Table) hasLeft(ctx context.Context, scope, queue string, position time.Time) bool {
	cursor, _, err := t.ScheduleCursor(ctx, scope, queue)
	return err == nil && !cursor.Position.Equal(position)
}

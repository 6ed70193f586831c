// Package attempts records how the deliveries of a message ended. It owns the table qgen_attempts,
// and its SQL is the same on every database.
package attempts

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// keepRecords is how long a record is kept after its last change. A record is left behind by a crash
// between an ack and its deletion, or when a program without this log acks the message.
const keepRecords = 30 * 24 * time.Hour

// A Table implements [driver.AttemptLog].
type Table struct {
	db          *sqldb.DB
	unsupported error        // if set, the table cannot be used, and each method returns this
	sweptInHour atomic.Int64 // when old records were last deleted, in hours since 1970
}

// New returns the log in db. If the database's tables are too old to have one, unsupported says so.
func New(db *sqldb.DB, unsupported error) *Table { return &Table{db: db, unsupported: unsupported} }

// Attempts implements [driver.AttemptLog].
func (t *Table) Attempts(ctx context.Context, scope, queue, messageID string) (driver.Attempts, error) {
	if t.unsupported != nil {
		return driver.Attempts{}, t.unsupported
	}
	const query = `SELECT delivery, failures, interruptions, running, alone FROM qgen_attempts WHERE id = ?`
	var a driver.Attempts
	err := t.db.Read(ctx, func(r sqldb.Runner) error {
		id := sqldb.Hash(scope, queue, messageID)
		_, err := r.First(query, []any{id}, &a.Delivery, &a.Failures, &a.Interruptions, &a.Running, &a.Alone)
		return err
	})
	return a, err
}

// RecordAttempts implements [driver.AttemptLog].
func (t *Table) RecordAttempts(ctx context.Context, scope, queue, messageID string, a driver.Attempts) error {
	if t.unsupported != nil {
		return t.unsupported
	}
	query := `INSERT INTO qgen_attempts (id, delivery, failures, interruptions, running, alone, updated_at)
		VALUES (?, ?, ?, ?, ?, ?, {now}) ` + t.db.Dialect().OrUpdate("id") + `
		delivery = ?, failures = ?, interruptions = ?, running = ?, alone = ?, updated_at = {now}`
	id := sqldb.Hash(scope, queue, messageID)
	values := []any{a.Delivery, a.Failures, a.Interruptions, sqldb.Bit(a.Running), sqldb.Bit(a.Alone)}
	_, err := t.db.Change(ctx, sqldb.Normal, query, slices.Concat([]any{id}, values, values)...)
	return err
}

const deleteByID = `DELETE FROM qgen_attempts WHERE id IN `

// ForgetAttempts implements [driver.AttemptLog].
func (t *Table) ForgetAttempts(ctx context.Context, scope, queue string, messageIDs []string) error {
	if t.unsupported != nil {
		return t.unsupported
	}
	return t.db.Write(ctx, sqldb.Urgent, func(r sqldb.Runner) error {
		for chunk := range slices.Chunk(messageIDs, r.Dialect.MaxList()) {
			ids := make([]any, len(chunk))
			for i, messageID := range chunk {
				ids[i] = sqldb.Hash(scope, queue, messageID)
			}
			if err := r.Exec(deleteByID+sqldb.Placeholders(len(ids)), r.WithFreshPlan(ids...)...); err != nil {
				return err
			}
		}
		return t.sweep(r)
	})
}

// sweep deletes a few records that were left behind. It does so at most once an hour.
func (t *Table) sweep(r sqldb.Runner) error {
	hour := time.Now().Unix() / 3600
	if t.sweptInHour.Swap(hour) == hour {
		return nil
	}

	const query = `SELECT id FROM qgen_attempts WHERE updated_at < {now} - ? LIMIT ?`
	args := []any{sqldb.Millis(keepRecords), r.Dialect.MaxList()}
	var ids []any
	var id string
	err := r.Each(query, args, []any{&id}, func() { ids = append(ids, id) })
	if err != nil || len(ids) == 0 {
		return err
	}
	return r.Exec(deleteByID+sqldb.Placeholders(len(ids)), ids...)
}

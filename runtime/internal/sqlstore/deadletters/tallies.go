package deadletters

import (
	"context"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// This file implements [driver.Tallier]. A row of qgen_dead_letter_tallies has two sets of columns: one for the
// letters that are in no group yet, and one, whose names start with group_, for the group that is being announced.

const whereTally = ` WHERE scope = ? AND queue = ? AND reason = ? AND cause = ?`

func tallyKey(scope, queue string, reason driver.Reason, cause string) []any {
	return []any{scope, queue, string(reason), cause}
}

// WithClock returns a table whose tallies take their times from now, and not from the database. That includes the
// time at which Add counts a letter, but not the letter's own FailedAt.
func (t *Table) WithClock(now func() time.Time) *Table {
	clocked := *t
	clocked.clock = now
	return &clocked
}

// givenTime returns the argument for COALESCE(?, …): the time on the clock of [Table.WithClock], or nil.
func (t *Table) givenTime() any {
	if t.clock == nil {
		return nil
	}
	return t.clock().UnixMilli()
}

// count adds the letter with the given id to its tally. It adds nothing if no such letter has been stored.
func (t *Table) count(r sqldb.Runner, id string, d driver.DeadLetter, cause string) error {
	// Unlike an insert that skips an existing row, this locks the row, so that ForgetTally cannot delete it now.
	create := `INSERT INTO qgen_dead_letter_tallies (scope, queue, reason, cause) VALUES (?, ?, ?, ?) ` +
		r.Dialect.OrUpdate("scope, queue, reason, cause") + ` letters = qgen_dead_letter_tallies.letters`
	// Letters can commit in another order than that of their times.
	const add = `UPDATE qgen_dead_letter_tallies SET
		first_at = COALESCE(
			(SELECT COALESCE(?, failed_at) FROM qgen_dead_letters
				WHERE id = ? AND (first_at IS NULL OR first_at > COALESCE(?, failed_at))),
			first_at),
		last_at = COALESCE(
			(SELECT COALESCE(?, failed_at) FROM qgen_dead_letters
				WHERE id = ? AND (last_at IS NULL OR last_at < COALESCE(?, failed_at))),
			last_at),
		example = ?, letters = letters + 1` +
		whereTally + ` AND EXISTS (SELECT 1 FROM qgen_dead_letters WHERE id = ?)`

	key := tallyKey(d.Scope, d.Queue, d.Reason, cause)
	if err := r.Exec(create, key...); err != nil {
		return err
	}
	now := t.givenTime()
	return r.Exec(add, slices.Concat([]any{now, id, now, now, id, now, id}, key, []any{id})...)
}

// CheckTallies implements [driver.Tallier].
func (t *Table) CheckTallies() error { return t.outdated }

// Tallies implements [driver.Tallier].
func (t *Table) Tallies(ctx context.Context, scope string) ([]driver.Tally, error) {
	const query = `SELECT scope, queue, reason, cause, letters, first_at, taken_at, retry_at, COALESCE(?, {now})
		FROM qgen_dead_letter_tallies WHERE scope = ?`
	columns := func(y *driver.Tally) []any {
		return []any{
			&y.Scope, &y.Queue, &y.Reason, &y.Cause, &y.Letters,
			sqldb.ScanTime(&y.First), sqldb.ScanTime(&y.TakenAt), sqldb.ScanTime(&y.RetryAt), sqldb.ScanTime(&y.ReadAt),
		}
	}
	return sqldb.Select(ctx, t.db, columns, query, t.givenTime(), scope)
}

// whereNotTakenSince selects the row of y if that holds no group, and has not been taken since y was read.
func whereNotTakenSince(y driver.Tally) (where string, args []any) {
	where = whereTally + ` AND retry_at IS NULL AND taken_at `
	args = tallyKey(y.Scope, y.Queue, y.Reason, y.Cause)
	if y.TakenAt.IsZero() {
		return where + `IS NULL`, args
	}
	return where + `= ?`, append(args, y.TakenAt.UnixMilli())
}

// TakeGroup implements [driver.Tallier].
func (t *Table) TakeGroup(ctx context.Context, y driver.Tally, lease time.Duration) (*driver.DeadLetterGroup, error) {
	take := t.makeGroup
	if !y.RetryAt.IsZero() {
		take = t.leaseGroupAgain
	}
	if taken, err := take(ctx, y, lease); !taken {
		return nil, err
	}
	return t.readGroup(ctx, y)
}

func (t *Table) makeGroup(ctx context.Context, y driver.Tally, lease time.Duration) (bool, error) {
	// MySQL assigns from left to right, so each column is copied before it is cleared.
	const update = `UPDATE qgen_dead_letter_tallies SET
		group_letters = letters, group_first_at = first_at, group_last_at = last_at, group_example = example,
		letters = 0, first_at = NULL, last_at = NULL, example = NULL,
		taken_at = COALESCE(?, {now}), retry_at = COALESCE(?, {now}) + ?`
	where, whereArgs := whereNotTakenSince(y)
	now := t.givenTime()
	args := append([]any{now, now, sqldb.Millis(lease)}, whereArgs...)
	return t.db.Change(ctx, sqldb.Normal, update+where+` AND letters > 0`, args...)
}

func (t *Table) leaseGroupAgain(ctx context.Context, y driver.Tally, lease time.Duration) (bool, error) {
	const update = `UPDATE qgen_dead_letter_tallies SET retry_at = COALESCE(?, {now}) + ?` +
		whereTally + ` AND retry_at <= COALESCE(?, {now})`
	now := t.givenTime()
	args := slices.Concat([]any{now, sqldb.Millis(lease)}, tallyKey(y.Scope, y.Queue, y.Reason, y.Cause), []any{now})
	return t.db.Change(ctx, sqldb.Normal, update, args...)
}

// readGroup returns the group that a tally holds, or nil.
func (t *Table) readGroup(ctx context.Context, y driver.Tally) (*driver.DeadLetterGroup, error) {
	const query = `SELECT group_letters, group_first_at, group_last_at, group_example,
			(SELECT COUNT(*) FROM qgen_dead_letters
				WHERE scope = ? AND queue = ? AND reason = ? AND open_as IS NOT NULL)
		FROM qgen_dead_letter_tallies` + whereTally + ` AND retry_at IS NOT NULL`
	g := driver.DeadLetterGroup{Scope: y.Scope, Queue: y.Queue, Reason: y.Reason, Cause: y.Cause}
	args := append([]any{y.Scope, y.Queue, string(y.Reason)}, tallyKey(y.Scope, y.Queue, y.Reason, y.Cause)...)
	var found bool
	err := t.db.Read(ctx, func(r sqldb.Runner) (err error) {
		found, err = r.First(query, args,
			&g.Count, sqldb.ScanTime(&g.First), sqldb.ScanTime(&g.Last), &g.Example.ID, &g.Open)
		return err
	})
	if err != nil || !found {
		return nil, err
	}

	example, err := t.firstLetter(ctx, `id = ?`, g.Example.ID)
	if err != nil {
		return nil, err
	}
	if example != nil {
		g.Example = *example
	}
	return &g, nil
}

// GroupAlerted implements [driver.Tallier].
func (t *Table) GroupAlerted(ctx context.Context, g driver.DeadLetterGroup) error {
	const update = `UPDATE qgen_dead_letter_tallies SET retry_at = NULL` + whereTally + ` AND group_example = ?`
	args := append(tallyKey(g.Scope, g.Queue, g.Reason, g.Cause), g.Example.ID)
	_, err := t.db.Change(ctx, sqldb.Urgent, update, args...)
	return err
}

// ForgetTally implements [driver.Tallier].
func (t *Table) ForgetTally(ctx context.Context, y driver.Tally) error {
	where, args := whereNotTakenSince(y)
	_, err := t.db.Change(ctx, sqldb.Normal, `DELETE FROM qgen_dead_letter_tallies`+where+` AND letters = 0`, args...)
	return err
}

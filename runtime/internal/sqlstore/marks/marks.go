// Package marks keeps the highest version that has been committed for each entity of a queue with newest_wins.
// It owns the table qgen_marks, from which no mark is ever swept.
//
// This package holds the statements. Package completer runs them in one transaction with a handler, after
// the claim. [driver.MarkKeeper] states the rules.
package marks

import (
	"context"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A Dialect holds what differs between databases for the table of marks.
type Dialect struct {
	// NewVersion is an expression, in an upsert, for the version of the row that was to be inserted.
	NewVersion string
	// UpsertHasWhere says that an upsert can end in WHERE, and then counts only the rows that it has written.
	UpsertHasWhere bool
	// TableByKey names the table in a SELECT of rows that are chosen by key, with any index hint.
	TableByKey string
	// ForUpdate ends a SELECT of rows that the transaction has locked, if that could otherwise read an old snapshot.
	ForUpdate string
}

// OnConflict is the dialect of a database whose upsert is ON CONFLICT DO UPDATE.
var OnConflict = Dialect{
	NewVersion:     "excluded.version",
	UpsertHasWhere: true,
	TableByKey:     "qgen_marks",
}

// A Table is the table of marks. It is safe for concurrent use.
type Table struct {
	db          *sqldb.DB
	dialect     Dialect
	unsupported error
}

// New returns the table of marks in db. If the database's tables are too old to have one, unsupported says so.
func New(db *sqldb.DB, dialect Dialect, unsupported error) *Table {
	return &Table{db: db, dialect: dialect, unsupported: unsupported}
}

// Check implements the method of [driver.MarkKeeper].
func (t *Table) Check() error { return t.unsupported }

const (
	whereEntity = " WHERE scope = ? AND queue = ? AND entity = ?"
	// whereEntityIn must be followed by a list of entities.
	whereEntityIn = " WHERE scope = ? AND queue = ? AND entity IN "
)

// upsert returns a statement that inserts marks, each with the arguments scope, queue, entity and version.
// The expression version gives the value for a mark that exists.
func (t *Table) upsert(rows int, version string) string {
	return "INSERT INTO qgen_marks (scope, queue, entity, version) VALUES " + sqldb.Rows("(?, ?, ?, ?)", rows) +
		" " + t.db.Dialect().OrUpdate("scope, queue, entity") + " version = " + version
}

// notStale returns the condition, in an upsert, that the new version is not lower than the mark.
func (t *Table) notStale() string { return "qgen_marks.version <= " + t.dialect.NewVersion }

// RaiseIn raises the mark to the bid's version in a transaction, or reports that the bid is stale. Other
// transactions for the entity then wait until this one has ended.
func (t *Table) RaiseIn(r sqldb.Runner, b driver.Bid) (stale bool, _ error) {
	args := []any{b.Scope, b.Queue, b.Entity, b.Version}
	if t.dialect.UpsertHasWhere {
		written, err := r.Change(t.upsert(1, t.dialect.NewVersion)+" WHERE "+t.notStale(), args...)
		return !written && err == nil, err
	}

	if err := r.Exec(t.upsert(1, "GREATEST(version, "+t.dialect.NewVersion+")"), args...); err != nil {
		return false, err
	}
	return t.isStale(r, b, t.dialect.ForUpdate)
}

// RaiseOrFail raises the mark in a transaction that cannot see how many rows a statement changed. For a stale
// bid it sets the version to NULL, which the table refuses, so that the whole transaction fails.
func (t *Table) RaiseOrFail(r sqldb.Runner, b driver.Bid) error {
	query := t.upsert(1, "CASE WHEN "+t.notStale()+" THEN "+t.dialect.NewVersion+" END")
	return r.Exec(query, b.Scope, b.Queue, b.Entity, b.Version)
}

// IsStale reports whether a bid is stale by now. It takes no lock, so only true is final.
func (t *Table) IsStale(ctx context.Context, b driver.Bid) (stale bool, _ error) {
	err := t.db.Read(ctx, func(r sqldb.Runner) (err error) {
		stale, err = t.isStale(r, b, "")
		return err
	})
	return stale, err
}

func (t *Table) isStale(r sqldb.Runner, b driver.Bid, lock string) (bool, error) {
	var mark string
	query := "SELECT version FROM " + t.dialect.TableByKey + whereEntity + lock
	_, err := r.First(query, []any{b.Scope, b.Queue, b.Entity}, &mark)
	return err == nil && b.Version < mark, err
}

// VersionOf returns an expression for an entity's mark, which is NULL if it has none. Its arguments are expressions.
func VersionOf(scope, queue, entity string) string {
	return "(SELECT m.version FROM qgen_marks m WHERE m.scope = " + scope + " AND m.queue = " + queue +
		" AND m.entity = " + entity + ")"
}

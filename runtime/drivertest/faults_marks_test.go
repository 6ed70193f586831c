package drivertest_test

import (
	"database/sql"
	"errors"
	"strings"

	"github.com/qgen-go/qgen/runtime/driver"
)

func (a *adapter) CheckMarks() error { return nil }

var markFaults = contract{
	"A bid whose version is lower than the mark is stale.": {
		{"ignores versions", "marks/a lower version", `"lower" must be stale`,
			editVersioned(func(b *driver.Bid) { b.Entity = "" })},
		{"ignores versions under the runtime", "newest_wins/shuffled", "ran after a newer version",
			editVersioned(func(b *driver.Bid) { b.Entity = "" })},
	},
	"A bid whose version equals the mark is not.": {
		{"refuses an equal version", "marks/a lower version", `"equal" must win`,
			withTrigger("BEFORE UPDATE ON qgen_marks WHEN NEW.version = OLD.version BEGIN SELECT RAISE(IGNORE); END")},
	},
	"The store must keep a separate mark for each scope, queue and entity, and must never delete one.": {
		{"shares marks between queues", "marks/each scope", "must win",
			editVersioned(func(b *driver.Bid) { b.Queue = "payments" })},
		{"ignores the case of an entity", "marks/each scope", "must win",
			editVersioned(func(b *driver.Bid) { b.Entity = strings.ToLower(b.Entity) })},
		{"sweeps marks", "marks/a mark rolls back", `"first" must be stale`,
			withTrigger("AFTER DELETE ON qgen_processed_messages BEGIN DELETE FROM qgen_marks; END")},
	},
	"it must raise the mark together with the work's writes, or not at all": {
		{"keeps the mark of work that failed", "marks/a mark rolls back", `"after-a-failure" must win`,
			func(a *adapter) {
				a.complete = func(c ctx, b driver.Bid, r driver.Route, w work) (bool, error) {
					won, err := a.db.Complete(c, b, r, w)
					_, raiseErr := a.exec("UPDATE qgen_marks SET version = max(version, ?)", b.Version)
					return won, errors.Join(err, raiseErr)
				}
			}},
	},
	"work must never commit after work with a higher version for its entity": {
		{"compares only before the work", "marks/an older version never", "the effects", func(a *adapter) {
			a.complete = func(c ctx, b driver.Bid, r driver.Route, w work) (bool, error) {
				// Like D1, this buffers the work's writes, and takes no lock until it commits them.
				var writes bufferedWrites
				if err := w(&writes); err != nil {
					return false, err
				}
				b.Entity = ""
				return a.db.Complete(c, b, r, writes.runIn)
			}
		}},
	},
	"[Grouper.CompleteGroup] and [Batcher.CompleteBatch] must do the same": {
		{"ignores versions in a group", "marks/a group counts", "the member of the stale bid",
			editGroup(func(g *group) { g.bids = edited(g.bids, func(b *driver.Bid) { b.Entity = "" }) })},
	},
	"They must not count a version whose work they have undone.": {
		{"counts the versions of failed members", "marks/a group counts", "the effects", func(a *adapter) {
			a.completeGroup = func(c ctx, bids []driver.Bid, r driver.Route, w groupWork) ([]driver.Member, error) {
				members, err := a.db.CompleteGroup(c, bids, r, w)
				for i, b := range bids {
					if members[i].Err != nil {
						const setMark = "REPLACE INTO qgen_marks VALUES (?, ?, ?, ?)"
						_, _ = a.exec(setMark, b.Scope, b.Queue, b.Entity, b.Version)
					}
				}
				return members, err
			}
		}},
	},
}

// editVersioned returns a fault that edits each bid before Complete sees it.
func editVersioned(edit func(*driver.Bid)) func(*adapter) {
	return func(a *adapter) {
		a.complete = func(c ctx, b driver.Bid, r driver.Route, w work) (bool, error) {
			edit(&b)
			return a.db.Complete(c, b, r, w)
		}
	}
}

// bufferedWrites is a transaction that only collects statements, for runIn.
type bufferedWrites struct {
	driver.Tx // nil, so that a call of any other method panics
	writes    []work
}

func (b *bufferedWrites) Rebind(query string) string { return query }

func (b *bufferedWrites) ExecContext(c ctx, query string, args ...any) (sql.Result, error) {
	b.writes = append(b.writes, func(tx driver.Tx) error {
		_, err := tx.ExecContext(c, query, args...)
		return err
	})
	return nil, nil
}

func (b *bufferedWrites) runIn(tx driver.Tx) (err error) {
	for _, write := range b.writes {
		err = errors.Join(err, write(tx))
	}
	return err
}

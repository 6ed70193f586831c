package order

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// This file tells an operator why messages wait. It takes no lock.

// A BlockedKey is an order key that waits for an open dead letter.
type BlockedKey struct {
	OrderKey string
	LetterID string
	Since    time.Time
	Waiting  int
}

// letterOfKey returns an expression for a column of the open dead letter that blocks the row k of qgen_order_keys.
// It is a subquery, as a planner may turn a join into a scan.
func letterOfKey(column string) string {
	return `(SELECT d.` + column + ` FROM qgen_dead_letters d WHERE d.open_as = k.letter)`
}

// fromBlockedKeys returns the end of a query for blocked keys. Its arguments are the prefix and the end of the lanes.
func (t *Tables) fromBlockedKeys() string {
	return ` FROM qgen_order_keys k` + t.dialect.ByPrimaryKey +
		` WHERE k.id > ? AND k.id < ? AND k.letter <> '' AND ` + letterOfKey("id") + ` IS NOT NULL`
}

// ofLane returns an expression for an aggregate of the messages w in the lane that a column names.
func (t *Tables) ofLane(aggregate, column string) string {
	return `(SELECT ` + aggregate + ` FROM qgen_messages w` + t.dialect.ByLane + ` WHERE w.lane = ` + column + `)`
}

// BlockedKeys returns the keys of q that a dead letter blocks, in no particular order.
func (t *Tables) BlockedKeys(ctx context.Context, q Queue) ([]BlockedKey, error) {
	query := `SELECT k.order_key, ` + letterOfKey("id") + `, ` + letterOfKey("failed_at") + `, ` +
		t.ofLane("COUNT(*)", "k.id") + t.fromBlockedKeys()
	columns := func(k *BlockedKey) []any {
		return []any{&k.OrderKey, &k.LetterID, sqldb.ScanTime(&k.Since), &k.Waiting}
	}
	return selectWithFreshPlan(ctx, t.db, columns, query, q.Prefix, q.lanes().end())
}

// A Gap is a run of numbers that have not arrived from one sender's store, while later ones have.
type Gap struct {
	OrderKey    string
	First, Last int64 // the missing numbers, up to the first that has arrived
	Since       time.Time
	Waiting     int

	cursorID string
}

// fromGaps ends a query for the cursors c that have a gap. Its argument is the home lane. It names both values of
// gap_reported, so that the index leads past the cursors without a gap, which are never swept.
const fromGaps = ` FROM qgen_order_cursors c WHERE c.lane = ? AND c.gap_reported IN (0, 1) AND c.gap_since > 0`

// Gaps returns the first gap of each cursor of q that has any, in no particular order.
func (t *Tables) Gaps(ctx context.Context, q Queue) ([]Gap, error) {
	query := `SELECT c.id, c.order_key, c.next_number, COALESCE(` + t.ofLane("MIN(w.due_at)", "c.id") + `, 0),
		c.gap_since, ` + t.ofLane("COUNT(*)", "c.id") + fromGaps
	columns := func(g *Gap) []any {
		return []any{&g.cursorID, &g.OrderKey, &g.First, &g.Last, sqldb.ScanTime(&g.Since), &g.Waiting}
	}
	gaps, err := selectWithFreshPlan(ctx, t.db, columns, query, q.Home)
	for i, g := range gaps {
		firstEarly := g.Last - queue.Never // The query has read its due_at.
		gaps[i].Last = max(firstEarly-1, g.First)
	}
	return gaps, err
}

// A Summary counts what holds up a queue.
type Summary struct {
	BlockedKeys, Gaps int
	// Unattended says that messages wait for something that a consumer with order would have done by now.
	Unattended bool
}

// unattendedAfter is how long a notice or an inbox's message may be due, before nobody seems to read its lane.
const unattendedAfter = time.Minute

// Summarize returns the summary of q.
func (t *Tables) Summarize(ctx context.Context, q Queue) (Summary, error) {
	var s Summary
	err := t.db.Read(ctx, func(r sqldb.Runner) (err error) {
		args := r.WithFreshPlan(q.Prefix, q.lanes().end())
		if _, err := r.First(`SELECT COUNT(*)`+t.fromBlockedKeys(), args, &s.BlockedKeys); err != nil {
			return err
		}
		if _, err := r.First(`SELECT COUNT(*)`+fromGaps, r.WithFreshPlan(q.Home), &s.Gaps); err != nil {
			return err
		}
		s.Unattended, err = t.isUnattended(r, q.lanes())
		return err
	})
	return s, err
}

func (t *Tables) isUnattended(r sqldb.Runner, l lanes) (bool, error) {
	// Only a consumer with order reads this lane.
	lane := l.notices()
	if _, isInbox := queue.InboxScope(l.home); isInbox {
		// The inbox of a queue without order holds snoozed messages, and has no keys.
		query := `SELECT 1 FROM qgen_order_keys k` + t.dialect.ByPrimaryKey + ` WHERE k.id > ? AND k.id < ? LIMIT 1`
		if hasKeys, err := r.First(query, r.WithFreshPlan(l.prefix, l.end()), new(int)); !hasKeys {
			return false, err
		}
		lane = l.home
	}
	query := `SELECT COUNT(CASE WHEN due_at < {now} - ? THEN 1 END), COUNT(CASE WHEN due_at > {now} THEN receipt END)
		FROM qgen_messages` + t.dialect.ByLane + ` WHERE lane = ?`
	var overdue, leased int
	if _, err := r.First(query, r.WithFreshPlan(sqldb.Millis(unattendedAfter), lane), &overdue, &leased); err != nil {
		return false, err
	}
	if overdue > 0 && leased == 0 {
		return true, nil
	}

	// A consumer without order acks the first message of a key, and leaves the others waiting.
	query = `SELECT 1 FROM qgen_order_keys k` + t.dialect.ByPrimaryKey + ` WHERE k.id > ? AND k.id < ? AND ` +
		t.isFree() + ` AND ` + t.ofLane("MIN(w.due_at)", "k.id") + ` IS NOT NULL LIMIT 1`
	return r.First(query, r.WithFreshPlan(l.prefix, l.end()), new(int))
}

// selectWithFreshPlan is [sqldb.Select] with [sqldb.Dialect.WithFreshPlan].
func selectWithFreshPlan[T any](
	ctx context.Context, db *sqldb.DB, columns func(*T) []any, query string, args ...any,
) ([]T, error) {
	return sqldb.Select(ctx, db, columns, query, db.Dialect().WithFreshPlan(args...)...)
}

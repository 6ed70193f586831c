package order

import (
	"context"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// This file lets keys go on once an operator has decided about their dead letters or their gaps.

// AdvanceAfterClosing advances the keys that dead letters have blocked, which a consumer would otherwise do within
// seconds. The argument lists the lanes of the closed letters, and may hold any other lane too.
func (t *Tables) AdvanceAfterClosing(ctx context.Context, letterLanes []string) error {
	ids := slices.DeleteFunc(slices.Clone(letterLanes), func(lane string) bool { return !queue.IsOrderLane(lane) })
	if len(ids) == 0 || t.unsupported != nil {
		return nil
	}

	type key struct{ id, queue, home string }
	query := `SELECT id, queue, lane FROM qgen_order_keys WHERE id IN ` + sqldb.Placeholders(len(ids))
	columns := func(k *key) []any { return []any{&k.id, &k.queue, &k.home} }
	found, err := selectWithFreshPlan(ctx, t.db, columns, query, sqldb.Args(ids)...)
	if err != nil {
		return err
	}

	byQueue := map[lanes][]string{}
	for _, k := range found {
		l := newLanes(k.queue, k.home)
		byQueue[l] = append(byQueue[l], k.id)
	}
	for l, ids := range byQueue {
		if err := t.advanceKeys(ctx, l, ids); err != nil {
			return err
		}
	}
	return nil
}

// gapsPerSkip is how many gaps one transaction skips. Their keys are locked meanwhile.
const gapsPerSkip = 100

// Skip gives up on gaps that [Tables.Gaps] has returned, and on any later gap of the same cursor. It leaves a gap
// whose first message has arrived since. It calls progress with the number that it has skipped so far.
func (t *Tables) Skip(ctx context.Context, q Queue, gaps []Gap, progress func(int)) (skipped int, _ error) {
	defer t.messages.Notify(q.Home)
	for page := range slices.Chunk(gaps, gapsPerSkip) {
		orderKeys := make([]string, len(page))
		for i, g := range page {
			orderKeys[i] = g.OrderKey
		}

		var cursors []*cursor
		err := t.db.WriteAtomically(ctx, func(r sqldb.Runner) error {
			k, err := t.lockKeys(r, q.lanes(), orderKeys)
			if err != nil {
				return err
			}
			cursors, err = k.cursorsPast(page)
			if err != nil {
				return err
			}
			if err := k.acceptAllEarly(cursors); err != nil {
				return err
			}
			if err := k.saveCursors(cursors); err != nil {
				return err
			}
			return k.advanceAndAnnounce()
		})
		if err != nil {
			return skipped, err
		}
		skipped += len(cursors)
		progress(skipped)
	}
	return skipped, nil
}

// cursorsPast returns a new cursor for each of the gaps that still exists, which starts after its last early message.
func (k keys) cursorsPast(gaps []Gap) ([]*cursor, error) {
	firstMissing := map[string]int64{}
	var ids []any
	for _, g := range gaps {
		firstMissing[g.cursorID] = g.First
		ids = append(ids, g.cursorID)
	}
	query := `SELECT c.id, c.order_key, c.next_number, COALESCE(` + k.ofLane("MAX(w.due_at)", "c.id") + `, 0)
		FROM qgen_order_cursors c` + k.dialect.ByPrimaryKey + `
		WHERE c.id IN ` + sqldb.Placeholders(len(ids)) + ` AND c.gap_since > 0`

	var cursors []*cursor
	var id, orderKey string
	var next, lastDueAt int64
	dest := []any{&id, &orderKey, &next, &lastDueAt}
	err := k.r.Each(query, k.r.WithFreshPlan(ids...), dest, func() {
		if next == firstMissing[id] {
			cursors = append(cursors, &cursor{id: id, orderKey: orderKey, next: max(lastDueAt-queue.Never+1, next)})
		}
	})
	return cursors, err
}

// acceptAllEarly moves all early messages of the cursors to the lanes of their keys, in one statement.
func (k keys) acceptAllEarly(cursors []*cursor) error {
	if len(cursors) == 0 {
		return nil
	}
	var fromAndTo, from []any
	for _, c := range cursors {
		fromAndTo = append(fromAndTo, c.id, k.lanes.ofKey(c.orderKey))
		from = append(from, c.id)
	}
	query := `UPDATE qgen_messages` + k.dialect.ByLane + ` SET lane = CASE lane` +
		strings.Repeat(` WHEN ? THEN ?`, len(cursors)) + ` END WHERE lane IN ` + sqldb.Placeholders(len(from))
	return k.r.Exec(query, k.r.WithFreshPlan(slices.Concat(fromAndTo, from)...)...)
}

package order

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A cursor follows the numbers of one order key from one sender's store. Its key must be locked while it is used.
type cursor struct {
	id       string // also the lane of its early messages
	orderKey string
	next     int64 // the lowest number that has not arrived
	hasGap   bool  // whether early messages wait for that number

	storedNext int64 // the value of next in the table, or 0 if the cursor has no row
	storedGap  bool
}

// accept reports whether a message with this number may join the lane of its key, and moves the cursor past it.
func (c *cursor) accept(number int64) bool {
	if number == c.next {
		c.next++
	}
	return number < c.next
}

// readCursors returns the cursors of those arrivals that have a number, by their ids.
func (k keys) readCursors(arrivals []arrival) (map[string]*cursor, error) {
	cursors := map[string]*cursor{}
	for _, a := range arrivals {
		if a.number > 0 {
			id := k.lanes.early(a.position)
			cursors[id] = &cursor{id: id, orderKey: a.orderKey, next: 1}
		}
	}

	for ids := range slices.Chunk(slices.Collect(maps.Keys(cursors)), maxRows) {
		query := `SELECT id, next_number, gap_since FROM qgen_order_cursors WHERE id IN ` + sqldb.Placeholders(len(ids))
		var id string
		var next, gapSince int64
		err := k.r.Each(query, k.r.WithFreshPlan(sqldb.Args(ids)...), []any{&id, &next, &gapSince}, func() {
			c := cursors[id]
			c.next, c.hasGap = next, gapSince > 0
			c.storedNext, c.storedGap = c.next, c.hasGap
		})
		if err != nil {
			return nil, err
		}
	}
	return cursors, nil
}

// saveCursors moves the early messages that the cursors have reached to the lanes of their keys, and stores
// the cursors that have changed.
func (k keys) saveCursors(cursors []*cursor) error {
	var changed []*cursor
	for _, c := range cursors {
		if c.storedGap && c.next != c.storedNext {
			if err := k.acceptEarly(c); err != nil {
				return err
			}
		}
		if c.next != c.storedNext || c.hasGap != c.storedGap {
			changed = append(changed, c)
		}
	}

	slices.SortFunc(changed, func(a, b *cursor) int { return cmp.Compare(a.id, b.id) })
	for part := range slices.Chunk(changed, maxRows) {
		var args []any
		for _, c := range part {
			args = append(args, c.id, k.lanes.home, k.lanes.queue, c.orderKey, c.next, sqldb.Bit(c.hasGap))
		}
		// A cursor that has changed and has a gap has a new gap, which starts now.
		query := `INSERT INTO qgen_order_cursors (id, lane, queue, order_key, next_number, gap_since, gap_reported)
			VALUES ` + sqldb.Rows(`(?, ?, ?, ?, ?, ? * {now}, 0)`, len(part)) + ` ` + k.r.Dialect.OrUpdate("id") +
			` ` + k.dialect.overwrite("next_number", "gap_since", "gap_reported")
		if err := k.r.Exec(query, args...); err != nil {
			return err
		}
	}
	return nil
}

// acceptEarly moves a cursor's early messages to the lane of their key, up to the next gap.
func (k keys) acceptEarly(c *cursor) error {
	query := `SELECT seq, due_at FROM qgen_messages` + k.dialect.ByLane + ` WHERE lane = ? ORDER BY due_at, seq LIMIT ?`
	c.hasGap = false
	for {
		var accepted []int64
		var seq, dueAt int64
		err := k.r.Each(query, k.r.WithFreshPlan(c.id, maxRows), []any{&seq, &dueAt}, func() {
			if c.accept(dueAt - queue.Never) {
				accepted = append(accepted, seq)
			} else {
				c.hasGap = true
			}
		})
		if err != nil {
			return err
		}
		if err := k.messages.Move(k.r, k.lanes.ofKey(c.orderKey), accepted); err != nil {
			return err
		}
		if len(accepted) < maxRows {
			return nil
		}
	}
}

// maxNewGaps is the most gaps that one call of NewGaps returns.
const maxNewGaps = 100

// NewGaps implements [driver.Inbox].
func (in *inbox) NewGaps(ctx context.Context, age time.Duration) ([]driver.Gap, error) {
	const (
		find = `SELECT id, order_key, next_number FROM qgen_order_cursors
			WHERE lane = ? AND gap_reported = 0 AND gap_since > 0 AND gap_since < {now} - ? LIMIT ?`
		take = `UPDATE qgen_order_cursors SET gap_reported = 1
			WHERE id = ? AND next_number = ? AND gap_since > 0 AND gap_reported = 0`
	)
	if hasWork, err := in.gaps.hasWork(ctx, in); !hasWork || err != nil {
		return nil, err
	}
	columns := func(c *cursor) []any { return []any{&c.id, &c.orderKey, &c.next} }
	cursors, err := sqldb.Select(ctx, in.db, columns, find, in.lanes.home, sqldb.Millis(age), maxNewGaps)
	if err != nil {
		return nil, err
	}

	var gaps []driver.Gap
	for _, c := range cursors {
		taken, err := in.db.Change(ctx, sqldb.Normal, take, c.id, c.next)
		if err != nil {
			return gaps, err
		}
		if taken {
			gaps = append(gaps, driver.Gap{OrderKey: c.orderKey, Number: c.next})
		}
	}
	return gaps, nil
}

// Package limits enforces max_concurrency and rate_limit across all processes that share a database.
// It owns the tables qgen_slots and qgen_turns, and its SQL is the same on every database.
//
// A slot is the right to run one handler of a queue. A turn is a moment at which one may start.
package limits

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// Tables implements [driver.Limits].
type Tables struct{ db *sqldb.DB }

// New returns the limits in db.
func New(db *sqldb.DB) *Tables { return &Tables{db: db} }

const (
	insertSlot = `INSERT INTO qgen_slots (token, lease_until, scope, queue, slot)
		VALUES (?, {now} + ?, ?, ?, ?) {if new}`
	takeExpiredSlot = `UPDATE qgen_slots SET token = ?, lease_until = {now} + ?
		WHERE scope = ? AND queue = ? AND slot = ? AND lease_until <= {now}`
)

// TakeSlot implements [driver.Limits].
func (t *Tables) TakeSlot(ctx context.Context, slot driver.Slot) (bool, error) {
	leased, err := t.readSlots(ctx, slot.Scope, slot.Queue)
	if err != nil {
		return false, err
	}

	for n := range slot.Of {
		isLeased, hasRow := leased[n]
		if isLeased {
			continue
		}
		query := insertSlot
		if hasRow {
			query = takeExpiredSlot
		}
		lease := sqldb.Millis(slot.Lease)
		taken, err := t.db.Change(ctx, sqldb.Normal, query, slot.Token, lease, slot.Scope, slot.Queue, n)
		if taken || err != nil {
			return taken, err
		}
	}
	return false, nil
}

// readSlots returns, for the number of each slot that has a row, whether its lease is still running.
func (t *Tables) readSlots(ctx context.Context, scope, queue string) (map[int]bool, error) {
	const query = `SELECT slot, lease_until - {now} FROM qgen_slots WHERE scope = ? AND queue = ?`
	leased := map[int]bool{}
	err := t.db.Read(ctx, func(r sqldb.Runner) error {
		var n int
		var leaseLeft int64
		return r.Each(query, []any{scope, queue}, []any{&n, &leaseLeft}, func() { leased[n] = leaseLeft > 0 })
	})
	return leased, err
}

// KeepSlot implements [driver.Limits].
func (t *Tables) KeepSlot(ctx context.Context, slot driver.Slot) (bool, error) {
	const (
		whereHeld = ` WHERE scope = ? AND queue = ? AND token = ?`
		free      = `UPDATE qgen_slots SET token = '', lease_until = 0` + whereHeld
		renew     = `UPDATE qgen_slots SET ` + sqldb.RenewLease + whereHeld
	)
	if slot.Lease == 0 {
		return t.db.Change(ctx, sqldb.Urgent, free, slot.Scope, slot.Queue, slot.Token)
	}
	lease := sqldb.Millis(slot.Lease)
	return t.db.Change(ctx, sqldb.Renewal, renew, lease, lease, slot.Scope, slot.Queue, slot.Token)
}

// maxTurnAhead is how long before its time a turn can be taken. Taking a turn early keeps the round
// trip out of the interval. Taking it much earlier would waste it if the process stopped.
const maxTurnAhead = 250 * time.Millisecond

// The column last_turn holds the time of a queue's last turn, in microseconds since 1970.
const (
	selectTurn = `SELECT last_turn, {now} * 1000 FROM qgen_turns WHERE scope = ? AND queue = ?`
	insertTurn = `INSERT INTO qgen_turns (scope, queue, last_turn) VALUES (?, ?, 0) {if new}`
	updateTurn = `UPDATE qgen_turns SET last_turn = ? WHERE scope = ? AND queue = ? AND last_turn = ?`
)

// TakeTurn implements [driver.Limits].
func (t *Tables) TakeTurn(
	ctx context.Context, scope, queue string, interval time.Duration,
) (wait time.Duration, taken bool, err error) {
	intervalMicros := int64((interval + time.Microsecond - 1) / time.Microsecond)
	var waitUntil time.Time

	// The write is urgent: if it waited behind handlers, its own would start late, too close to the next.
	err = t.db.Write(ctx, sqldb.Urgent, func(r sqldb.Runner) error {
		var last, now int64
		found, err := r.First(selectTurn, []any{scope, queue}, &last, &now)
		if err != nil {
			return err
		}
		if !found {
			return r.Exec(insertTurn, scope, queue) // The caller asks again at once.
		}

		next := max(now, last+intervalMicros)
		untilNext := time.Duration(next-now) * time.Microsecond
		if untilNext > maxTurnAhead {
			waitUntil = time.Now().Add(untilNext - maxTurnAhead/2)
			return nil
		}
		waitUntil = time.Now().Add(untilNext)
		taken, err = r.Change(updateTurn, next, scope, queue, last)
		return err
	})
	return max(time.Until(waitUntil), 0), taken && err == nil, err
}

// Queues returns each queue that has slots or turns. One that has both is listed twice.
func (t *Tables) Queues(ctx context.Context) ([]queue.Scoped, error) {
	withSlots, err := sqldb.Select(ctx, t.db, queue.ScopedColumns, `SELECT DISTINCT queue, scope FROM qgen_slots`)
	if err != nil {
		return nil, err
	}
	withTurns, err := sqldb.Select(ctx, t.db, queue.ScopedColumns, `SELECT DISTINCT queue, scope FROM qgen_turns`)
	if err != nil {
		return nil, err
	}
	return append(withSlots, withTurns...), nil
}

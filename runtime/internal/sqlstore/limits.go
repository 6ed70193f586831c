package sqlstore

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// TakeSlot implements [driver.Limits].
func (s *Store) TakeSlot(ctx context.Context, slot driver.Slot) (taken bool, err error) {
	live := map[int]bool{} // by slot, for those that have a row
	err = s.read(ctx, func(r runner) error {
		var n int
		var left int64
		return r.each(`SELECT slot, lease_until - {now} FROM qgen_slots WHERE scope = ? AND queue = ?`,
			[]any{slot.Scope, slot.Queue}, []any{&n, &left}, func() { live[n] = left > 0 })
	})
	for n := 0; n < slot.Of && !taken && err == nil; n++ {
		query := `UPDATE qgen_slots SET token = ?, lease_until = {now} + ? WHERE scope = ? AND queue = ? AND slot = ? AND lease_until <= {now}`
		if isLive, exists := live[n]; isLive {
			continue
		} else if !exists {
			query = `INSERT INTO qgen_slots (token, lease_until, scope, queue, slot) VALUES (?, {now} + ?, ?, ?, ?) {if new}`
		}
		taken, err = s.change(ctx, ordinary, query, slot.Token, millis(slot.Lease), slot.Scope, slot.Queue, n)
	}
	return taken, err
}

// KeepSlot implements [driver.Limits].
func (s *Store) KeepSlot(ctx context.Context, slot driver.Slot) (bool, error) {
	const where = ` WHERE scope = ? AND queue = ? AND token = ?`
	if slot.Lease == 0 {
		return s.change(ctx, renewal, `UPDATE qgen_slots SET token = '', lease_until = 0`+where, slot.Scope, slot.Queue, slot.Token)
	}
	return s.change(ctx, renewal, `UPDATE qgen_slots SET lease_until = {now} + ?`+where, millis(slot.Lease), slot.Scope, slot.Queue, slot.Token)
}

// horizon is how far ahead a turn can be taken. Taking it early keeps the time of a round trip out
// of the interval; taking it much earlier would waste it if the process stops.
const horizon = 250 * time.Millisecond

// TakeTurn implements [driver.Limits]. A row holds the time of the last turn, in microseconds.
func (s *Store) TakeTurn(ctx context.Context, scope, queue string, interval time.Duration) (wait time.Duration, taken bool, err error) {
	var at time.Time
	// As a renewal: a turn that waited in line would start its handler late, close to the next.
	err = s.write(ctx, renewal, func(r runner) error {
		var last, now int64
		found, err := r.first(`SELECT last_turn, {now} * 1000 FROM qgen_turns WHERE scope = ? AND queue = ?`, []any{scope, queue}, &last, &now)
		if err != nil {
			return err
		}
		if !found {
			return r.exec(`INSERT INTO qgen_turns (scope, queue, last_turn) VALUES (?, ?, 0) {if new}`, scope, queue)
		}
		next := max(now, last+int64((interval+time.Microsecond-1)/time.Microsecond))
		until := time.Duration(next-now) * time.Microsecond
		if at = time.Now().Add(until); until > horizon {
			at = at.Add(-horizon / 2)
			return nil
		}
		taken, err = r.change(`UPDATE qgen_turns SET last_turn = ? WHERE scope = ? AND queue = ? AND last_turn = ?`, next, scope, queue, last)
		return err
	})
	return max(time.Until(at), 0), taken && err == nil, err
}

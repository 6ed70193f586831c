package order

import (
	"maps"
	"slices"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// keys works on some order keys of one queue, inside one of the store's own transactions.
type keys struct {
	*Tables
	r     sqldb.Runner
	lanes lanes
	ids   []string // of the rows that are locked, sorted
}

// lockKeys locks the rows of order keys, and creates those that do not exist. The caller must end by calling
// advance, which deletes the rows that are not needed.
func (t *Tables) lockKeys(r sqldb.Runner, l lanes, orderKeys []string) (keys, error) {
	byID := map[string]string{}
	for _, orderKey := range orderKeys {
		byID[l.ofKey(orderKey)] = orderKey
	}
	k := keys{Tables: t, r: r, lanes: l, ids: slices.Sorted(maps.Keys(byID))}

	for ids := range slices.Chunk(k.ids, maxRows) {
		rows := make([]keyRow, len(ids))
		for i, id := range ids {
			rows[i] = keyRow{id: id, orderKey: byID[id]}
		}
		if err := k.upsert(rows, "first_seq = qgen_order_keys.first_seq"); err != nil {
			return keys{}, err
		}
	}
	return k, nil
}

// lockExistingKeys is like lockKeys, but takes the ids of rows, and skips those that do not exist. That saves a
// write.
func (t *Tables) lockExistingKeys(r sqldb.Runner, l lanes, ids []string) (keys, error) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids))) // Everybody locks in this order, to avoid deadlocks.
	k := keys{Tables: t, r: r, lanes: l}
	if t.dialect.ForUpdate == "" {
		k.ids = ids
		return k, nil
	}

	for part := range slices.Chunk(ids, maxRows) {
		query := `SELECT id FROM qgen_order_keys` + t.dialect.ByPrimaryKey +
			` WHERE id IN ` + sqldb.Placeholders(len(part)) + ` ORDER BY id` + t.dialect.ForUpdate
		var id string
		err := r.Each(query, r.WithFreshPlan(sqldb.Args(part)...), []any{&id}, func() { k.ids = append(k.ids, id) })
		if err != nil {
			return keys{}, err
		}
	}
	return k, nil
}

// A keyRow holds the columns of qgen_order_keys that differ between the keys of a queue, but for letter.
type keyRow struct {
	id, orderKey string
	firstSeq     int64 // the message that was last moved to the home lane, or 0
}

// upsert inserts rows, and applies the assignments to those that exist.
func (k keys) upsert(rows []keyRow, assignments string) error {
	if len(rows) == 0 {
		return nil
	}
	var args []any
	for _, row := range rows {
		args = append(args, row.id, k.lanes.home, k.lanes.queue, row.orderKey, row.firstSeq)
	}
	query := `INSERT INTO qgen_order_keys (id, lane, queue, order_key, first_seq, letter) VALUES ` +
		sqldb.Rows(`(?, ?, ?, ?, ?, '')`, len(rows)) + ` ` + k.r.Dialect.OrUpdate("id") + ` ` + assignments
	return k.r.Exec(query, args...)
}

// isFree returns the condition that the row k of qgen_order_keys is not held.
//
// It has scalar subqueries in place of NOT EXISTS, which a planner may turn into a scan of the other table.
func (t *Tables) isFree() string {
	return `(SELECT COUNT(*) FROM qgen_messages m` + t.dialect.ByPrimaryKey +
		` WHERE m.seq = k.first_seq AND m.lane = k.lane) = 0
		AND (k.letter = '' OR (SELECT COUNT(*) FROM qgen_dead_letters d WHERE d.open_as = k.letter) = 0)`
}

// advance moves the next message of each key that is not held to the home lane, and deletes the row of such a key
// that has none. It reports whether it has moved a message.
func (k keys) advance() (moved bool, _ error) {
	for ids := range slices.Chunk(k.ids, maxRows) {
		free, err := k.findNext(ids)
		if err != nil {
			return false, err
		}

		var continued []keyRow
		var seqs []int64
		var finished []string
		for _, row := range free {
			if row.firstSeq == 0 {
				finished = append(finished, row.id)
			} else {
				continued = append(continued, row)
				seqs = append(seqs, row.firstSeq)
			}
		}
		if err := k.messages.MakeDue(k.r, k.lanes.home, seqs); err != nil {
			return false, err
		}
		if err := k.upsert(continued, k.dialect.overwrite("first_seq", "letter")); err != nil {
			return false, err
		}
		if err := k.delete(finished); err != nil {
			return false, err
		}
		moved = moved || len(seqs) > 0
	}
	return moved, nil
}

// advanceAndAnnounce is like advance, and also tells other processes if a message has become due.
func (k keys) advanceAndAnnounce() error {
	moved, err := k.advance()
	if err != nil || !moved {
		return err
	}
	return k.messages.Announce(k.r, k.lanes.home)
}

// findNext returns those of the keys that are not held. The firstSeq of each is its next message, or 0.
//
// Without the lane in its ORDER BY, MySQL would read and sort all messages of a key.
func (k keys) findNext(ids []string) ([]keyRow, error) {
	query := `SELECT k.id, k.order_key, COALESCE((SELECT w.seq FROM qgen_messages w` + k.dialect.ByLane + `
			WHERE w.lane = k.id ORDER BY w.lane, w.due_at, w.seq LIMIT 1), 0)
		FROM qgen_order_keys k` + k.dialect.ByPrimaryKey + `
		WHERE k.id IN ` + sqldb.Placeholders(len(ids)) + ` AND ` + k.isFree()
	var row keyRow
	var rows []keyRow
	dest := []any{&row.id, &row.orderKey, &row.firstSeq}
	err := k.r.Each(query, k.r.WithFreshPlan(sqldb.Args(ids)...), dest, func() { rows = append(rows, row) })
	return rows, err
}

func (k keys) delete(ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	query := k.dialect.DeleteKeys + ` WHERE id IN ` + sqldb.Placeholders(len(ids))
	return k.r.Exec(query, k.r.WithFreshPlan(sqldb.Args(ids)...)...)
}

// block holds an order key until the dead letter whose column open_as is letter has been closed.
//
// It forgets the first message, which has been deleted, because SQLite may give its seq to another message.
func (k keys) block(orderKey, letter string) error {
	query := `UPDATE qgen_order_keys` + k.dialect.ByPrimaryKey + ` SET first_seq = 0, letter = ? WHERE id = ?`
	return k.r.Exec(query, letter, k.lanes.ofKey(orderKey))
}

// firstSeqs returns the messages that were last moved to the home lane.
func (k keys) firstSeqs() (map[int64]bool, error) {
	seqs := map[int64]bool{}
	for ids := range slices.Chunk(k.ids, maxRows) {
		query := `SELECT first_seq FROM qgen_order_keys WHERE id IN ` + sqldb.Placeholders(len(ids))
		var seq int64
		err := k.r.Each(query, k.r.WithFreshPlan(sqldb.Args(ids)...), []any{&seq}, func() { seqs[seq] = true })
		if err != nil {
			return nil, err
		}
	}
	return seqs, nil
}

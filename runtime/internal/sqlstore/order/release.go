package order

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// This file hands the messages of a queue to a consumer without order.
//
// A release can stop after any transaction, and another can finish it. Counters and cursors stay, and each cursor
// ends past the messages that were released. So their numbers make no gap if the queue gets its order back.

// A Backlog counts what a consumer without order would never get of a queue, or would get with a header of this
// package.
type Backlog struct {
	Messages int
	Letters  int // the open dead letters whose redrive goes to the lane of a key
}

// isHeld returns the condition for the messages of a [Backlog] in the home lane, whose argument is that lane.
func (l lanes) isHeld() string {
	if _, isInbox := queue.InboxScope(l.home); isInbox {
		return `lane = ?`
	}
	return `lane = ? AND header LIKE '%"` + queue.OrderKeyHeader + `":%'`
}

// Backlog returns the backlog of q.
func (t *Tables) Backlog(ctx context.Context, q Queue) (b Backlog, _ error) {
	l := q.lanes()
	count := `SELECT COUNT(*) FROM qgen_messages` + t.dialect.ByLane
	query := `SELECT (` + count + ` WHERE ` + l.isHeld() + `) + (` + count + ` WHERE lane > ? AND lane < ?),
		(SELECT COUNT(*) FROM qgen_dead_letters WHERE open_as IS NOT NULL AND lane > ? AND lane < ?)`
	err := t.db.Read(ctx, func(r sqldb.Runner) error {
		// The lane of notices sorts after those of the keys and the early messages.
		args := r.WithFreshPlan(l.home, l.prefix, l.notices(), l.prefix, l.end())
		_, err := r.First(query, args, &b.Messages, &b.Letters)
		return err
	})
	return b, err
}

// RouteWithoutOrder returns how a message reaches a consumer of q that keeps no order.
func (t *Tables) RouteWithoutOrder(ctx context.Context, q Queue) (queue.Route, error) {
	scope, isInbox := queue.InboxScope(q.Home)
	if !isInbox {
		return queue.Route{Queue: q.Name, Lane: q.Home}, nil
	}
	routes, err := t.messages.Routes(ctx)
	for _, r := range routes {
		if r.Scope == scope && r.Queue == q.Name {
			return r, nil
		}
	}
	// Any relay of the scope takes a message that names no broker.
	outbox := t.messages.Lane(driver.Route{Scope: scope, Relay: true}, q.Name)
	return queue.Route{Scope: scope, Queue: q.Name, Lane: outbox}, err
}

// A release is one call of [Tables.Release].
type release struct {
	*Tables
	lanes    lanes
	to       queue.Route
	progress func(int)
	done     Backlog
}

// Release sends the backlog of q by the given route, and deletes its notices and keys. It returns what it has
// released, also after an error, and calls progress with the number of messages so far. It leaves the messages that
// arrive meanwhile. The home of q must be known.
func (t *Tables) Release(ctx context.Context, q Queue, to queue.Route, progress func(int)) (Backlog, error) {
	gaps, err := t.Gaps(ctx, q)
	if err != nil {
		return Backlog{}, err
	}
	if _, err := t.Skip(ctx, q, gaps, func(int) { progress(0) }); err != nil {
		return Backlog{}, err
	}

	rel := &release{Tables: t, lanes: q.lanes(), to: to, progress: progress}
	// The letters are first, so that from then on no redrive adds a message to the lane of a key.
	rel.done.Letters, err = t.deadLetters.Reroute(ctx, rel.lanes.prefix, rel.lanes.end(), to)
	if err != nil {
		return rel.done, err
	}
	for _, step := range []func(context.Context) error{rel.moveMessages, rel.deleteNotices, rel.deleteKeys} {
		if err := step(ctx); err != nil {
			return rel.done, err
		}
	}
	return rel.done, nil
}

// messagesPerMove is how many messages one transaction moves. Their bodies are in memory together.
const messagesPerMove = 200

func (rel *release) moveMessages(ctx context.Context) error {
	seqs, err := rel.listMessages(ctx)
	if err != nil {
		return err
	}
	for page := range slices.Chunk(seqs, messagesPerMove) {
		var moved int
		err := rel.db.WriteAtomically(ctx, func(r sqldb.Runner) (err error) {
			moved, err = rel.move(r, page)
			return err
		})
		if err != nil {
			return err
		}
		rel.messages.Notify(rel.to.Lane)
		rel.done.Messages += moved
		rel.progress(rel.done.Messages)
	}
	return nil
}

// listMessages returns the messages to move: the first of each key, then the second of each, and so on. That keeps
// the messages of one key as far apart as can be, for a consumer that runs several at once.
func (rel *release) listMessages(ctx context.Context) ([]int64, error) {
	type entry struct {
		seq   int64
		place int // in the order of its key, from 0
	}
	l := rel.lanes
	from := `SELECT seq, lane FROM qgen_messages` + rel.dialect.ByLane + ` WHERE `
	const inOrder = ` ORDER BY lane, due_at, seq`

	var entries []entry
	err := rel.db.Read(ctx, func(r sqldb.Runner) error {
		entries = nil
		var e entry
		var lane, lastLane string
		dest := []any{&e.seq, &lane}
		err := r.Each(from+l.isHeld()+inOrder, r.WithFreshPlan(l.home), dest, func() { entries = append(entries, e) })
		if err != nil {
			return err
		}
		return r.Each(from+`lane > ? AND lane < ?`+inOrder, r.WithFreshPlan(l.keysStart(), l.notices()), dest, func() {
			if lane != lastLane {
				lastLane, e.place = lane, 0
			}
			e.place++
			entries = append(entries, e)
		})
	})

	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.place, b.place) })
	seqs := make([]int64, len(entries))
	for i, e := range entries {
		seqs[i] = e.seq
	}
	return seqs, err
}

// move releases those of the messages that still need it, in their order, and returns how many those were.
//
// It gives each a new row, because a fetch sorts its messages by seq, and one that came early has too low a seq.
func (rel *release) move(r sqldb.Runner, seqs []int64) (moved int, _ error) {
	stored, err := rel.lockMessages(r, seqs)
	if err != nil {
		return 0, err
	}

	var rows []queue.Row
	var replaced []int64
	for _, seq := range seqs {
		m, ok := stored[seq]
		if !ok {
			continue
		}
		if m.isLeased || orderKeyOf(&m.Message) != "" {
			m.dueAt = 0 // Only a message in no order keeps its delay, as after a snooze: no other must stay behind it.
		}
		m.Header = rel.to.HeaderFor(m.Header)
		if m.isLeased && rel.to.Lane == rel.lanes.home {
			// Its consumer must still be able to settle it.
			if err := rel.messages.SetHeader(r, seq, m.Header); err != nil {
				return 0, err
			}
			continue
		}
		rows = append(rows, rel.newRow(m))
		replaced = append(replaced, seq)
	}

	if err := rel.messages.InsertRows(r.Context, r.Conn.ExecContext, rows); err != nil {
		return 0, err
	}
	if err := rel.messages.DeleteRows(r, replaced); err != nil {
		return 0, err
	}
	return len(stored), rel.messages.Announce(r, rel.to.Lane)
}

// newRow returns the row of a released message.
func (rel *release) newRow(m storedMessage) queue.Row {
	if queue.IsOutbox(rel.to.Lane) {
		m.Attempt, m.LastError = 0, "" // In an outbox, these are about the tries of the relay.
		return queue.Row{Lane: rel.to.Lane, DueAt: max(m.now, m.dueAt), Message: m.Message}
	}
	// The earliest time puts it before the messages that have been sent without order since.
	return queue.Row{Lane: rel.to.Lane, DueAt: 0, Message: m.Message}
}

// A storedMessage is a row of qgen_messages. Its Attempt is the number that its next delivery will have.
type storedMessage struct {
	driver.Message
	isLeased bool
	dueAt    int64
	now      int64 // when it was read
}

// lockMessages returns those of the messages that are still in the backlog, by their seq.
func (rel *release) lockMessages(r sqldb.Runner, seqs []int64) (map[int64]storedMessage, error) {
	l := rel.lanes
	query := `SELECT ` + queue.Columns + `, CASE WHEN receipt IS NOT NULL AND due_at > {now} THEN 1 ELSE 0 END, {now},
		CASE WHEN lane = ? THEN due_at ELSE 0 END
		FROM qgen_messages` + rel.dialect.ByPrimaryKey + ` WHERE seq IN ` + sqldb.Placeholders(len(seqs)) + `
		AND (` + l.isHeld() + ` OR lane > ? AND lane < ?) ORDER BY seq` + rel.dialect.ForUpdate
	args := slices.Concat([]any{l.home}, sqldb.Args(seqs), []any{l.home, l.keysStart(), l.notices()})

	var m storedMessage
	var seq, retentionSeconds int64
	var header []byte
	dest := []any{
		&seq, &m.ID, &m.Queue.Name, &retentionSeconds, &m.Body, &m.Attempt, sqldb.ScanTime(&m.Timestamp),
		&m.LastError, &header, &m.isLeased, &m.now, &m.dueAt,
	}
	stored := map[int64]storedMessage{}
	err := r.Each(query, r.WithFreshPlan(args...), dest, func() {
		m.Queue.Retention = time.Duration(retentionSeconds) * time.Second
		m.Header = queue.DecodeHeader(header)
		m.Attempt++
		stored[seq] = m
	})
	return stored, err
}

// noticesPerDelete is how many notices one transaction deletes. Most name one key, and none more than maxRows.
const noticesPerDelete = 100

// deleteNotices advances the keys of each notice as a consumer would, for a sender may have added it just now.
func (rel *release) deleteNotices(ctx context.Context) error {
	query := `SELECT seq FROM qgen_messages` + rel.dialect.ByLane + ` WHERE lane = ?`
	columns := func(seq *int64) []any { return []any{seq} }
	seqs, err := selectWithFreshPlan(ctx, rel.db, columns, query, rel.lanes.notices())
	if err != nil {
		return err
	}
	for page := range slices.Chunk(seqs, noticesPerDelete) {
		if err := rel.db.WriteAtomically(ctx, func(r sqldb.Runner) error { return rel.admit(r, page) }); err != nil {
			return err
		}
	}
	return nil
}

// admit advances the keys of those notices that still exist, and deletes the notices.
func (rel *release) admit(r sqldb.Runner, seqs []int64) error {
	query := `SELECT seq, body FROM qgen_messages` + rel.dialect.ByPrimaryKey +
		` WHERE seq IN ` + sqldb.Placeholders(len(seqs)) + ` AND lane = ?`
	var seq int64
	var notice driver.Message
	var found []int64
	var orderKeys []string
	args := r.WithFreshPlan(append(sqldb.Args(seqs), rel.lanes.notices())...)
	err := r.Each(query, args, []any{&seq, &notice.Body}, func() {
		found = append(found, seq)
		orderKeys = append(orderKeys, keysInNotice(&notice)...)
	})
	if err != nil {
		return err
	}

	k, err := rel.lockKeys(r, rel.lanes, orderKeys)
	if err != nil {
		return err
	}
	if err := rel.messages.DeleteRows(r, found); err != nil {
		return err
	}
	return k.advanceAndAnnounce()
}

// deleteKeys frees each key and advances it, which deletes its row unless a message has come just now.
func (rel *release) deleteKeys(ctx context.Context) error {
	query := `SELECT id FROM qgen_order_keys` + rel.dialect.ByPrimaryKey + ` WHERE id > ? AND id < ?`
	columns := func(id *string) []any { return []any{id} }
	all, err := selectWithFreshPlan(ctx, rel.db, columns, query, rel.lanes.prefix, rel.lanes.end())
	if err != nil {
		return err
	}

	for ids := range slices.Chunk(all, maxRows) {
		free := `UPDATE qgen_order_keys` + rel.dialect.ByPrimaryKey + ` SET first_seq = 0, letter = ''
			WHERE id IN ` + sqldb.Placeholders(len(ids))
		err := rel.db.WriteAtomically(ctx, func(r sqldb.Runner) error {
			k, err := rel.lockExistingKeys(r, rel.lanes, ids)
			if err != nil {
				return err
			}
			if err := r.Exec(free, r.WithFreshPlan(sqldb.Args(ids)...)...); err != nil {
				return err
			}
			return k.advanceAndAnnounce()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

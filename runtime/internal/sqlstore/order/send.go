package order

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A Tx runs finished SQL in a transaction.
type Tx = queue.Tx

// TxOf returns the [Tx] for a transaction of package sql.
func TxOf(conn sqldb.Conn) Tx { return queue.TxOf(conn) }

// Send sends batches, with or without order keys, in a transaction of the store's own.
func (t *Tables) Send(ctx context.Context, route driver.Route, batches []driver.Batch) error {
	done, err := t.waitForTurn(ctx, batches)
	if err != nil {
		return err
	}
	defer done()

	announcements := t.messages.NewAnnouncements()
	defer announcements.Schedule()

	var written sent
	err = t.db.WriteAtomically(ctx, func(r sqldb.Runner) (err error) {
		tx := TxOf(r.Conn)
		tx.Announcements = announcements
		written, err = t.write(r.Context, tx, route, batches)
		if err != nil {
			return err
		}
		// This transaction is about to commit, so it can lock the keys without holding up an ack.
		for _, w := range written.waiting {
			if err := t.advanceSent(r, w, announcements); err != nil {
				return err
			}
		}
		return nil
	})

	t.messages.Notify(written.dueIn...)
	for _, w := range written.waiting {
		t.messages.Notify(w.lanes.home)
	}
	return err
}

// advanceSent locks and advances the keys that a send has written to, and announces a message that has become due.
func (t *Tables) advanceSent(r sqldb.Runner, w waitingKeys, announcements *queue.Announcements) error {
	k, err := t.lockKeys(r, w.lanes, w.orderKeys)
	if err != nil {
		return err
	}
	moved, err := k.advance()
	if err != nil || !moved || announcements.Postpone(w.lanes.home) {
		return err
	}
	return t.messages.Announce(r, w.lanes.home)
}

// SendIn sends batches, with or without order keys, in a transaction that somebody else commits. It returns
// the lanes whose consumers should be woken after that commit. It returns the errors of tx unchanged.
func (t *Tables) SendIn(ctx context.Context, tx Tx, route driver.Route, batches []driver.Batch) ([]string, error) {
	if tx.Conn != nil {
		// A counter's row lock does not keep apart the goroutines that share a transaction, so two could read the
		// same number. And a connection can run no statement while another goroutine reads the rows of a query.
		unlock, err := t.sendsByTx.lock(ctx, tx.Conn)
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	written, err := t.write(ctx, tx, route, batches)
	if err != nil {
		return nil, err
	}
	dueIn := written.dueIn
	for _, w := range written.waiting {
		q := driver.Queue{Name: w.lanes.queue}
		if err := t.messages.InsertInLane(ctx, tx.Exec, w.lanes.notices(), q, newNotices(w.orderKeys)); err != nil {
			return nil, err
		}
		dueIn = append(dueIn, w.lanes.notices())
	}
	return dueIn, nil
}

// sent says where a send has put its messages.
type sent struct {
	dueIn   []string      // the lanes that got messages which need nothing more
	waiting []waitingKeys // the keys that got messages in their lanes, and must be advanced
}

type waitingKeys struct {
	lanes     lanes
	orderKeys []string
}

// write stores the messages of batches. If it refuses one of them, it stores nothing.
func (t *Tables) write(ctx context.Context, tx Tx, route driver.Route, batches []driver.Batch) (sent, error) {
	for _, b := range batches {
		if err := cmp.Or(route.Check(b.Queue), route.CheckHeaders(b.Messages)); err != nil {
			return sent{}, err
		}
		if isOrdered(b) && t.unsupported != nil {
			return sent{}, t.unsupported
		}
	}

	var written sent
	// Every sender locks in the order of the queues' names, so that two calls cannot deadlock.
	byName := func(a, b driver.Batch) int { return cmp.Compare(a.Queue.Name, b.Queue.Name) }
	for _, b := range slices.SortedFunc(slices.Values(batches), byName) {
		if isOrdered(b) && !route.Relay {
			waiting, err := t.writeWaiting(ctx, tx, route, b)
			if err != nil {
				return sent{}, err
			}
			written.waiting = append(written.waiting, waiting)
			continue
		}
		if err := t.writeDue(ctx, tx, route, b); err != nil {
			return sent{}, err
		}
		written.dueIn = append(written.dueIn, t.messages.Lane(route, b.Queue.Name))
	}
	return written, nil
}

func isOrdered(b driver.Batch) bool { return len(b.Messages) > 0 && b.Messages[0].OrderKey != "" }

// writeDue stores messages as an ordinary send does. Those that have an order key get their number first.
func (t *Tables) writeDue(ctx context.Context, tx Tx, route driver.Route, b driver.Batch) error {
	msgs := b.Messages
	if isOrdered(b) {
		counters := t.countersFor(route, b)
		if err := t.count(ctx, tx, counters, true); err != nil {
			return err
		}
		msgs = slices.Clone(msgs)
		for i, m := range msgs {
			msgs[i].Header = withHeader(m.Header, driver.OrderHeader, counters.next(m.OrderKey).String())
		}
	}
	return t.messages.InsertIn(ctx, tx, route, b.Queue, msgs)
}

// writeWaiting stores messages in the lanes of their keys. They need no number: while a key's counter is locked,
// each new row has a higher seq than the rows of that key before it.
func (t *Tables) writeWaiting(ctx context.Context, tx Tx, route driver.Route, b driver.Batch) (waitingKeys, error) {
	counters := t.countersFor(route, b)
	if err := t.count(ctx, tx, counters, false); err != nil {
		return waitingKeys{}, err
	}

	l := t.lanesOf(route, b.Queue.Name)
	rows := make([]queue.Row, len(b.Messages))
	for i, m := range b.Messages {
		msg := driver.Message{Queue: b.Queue, ID: m.ID, Body: m.Body, Header: m.Header}
		rows[i] = l.waitingRow(msg, position{orderKey: m.OrderKey})
	}
	waiting := waitingKeys{lanes: l, orderKeys: slices.Collect(maps.Keys(counters.byOrderKey))}
	return waiting, t.messages.InsertRows(ctx, tx.Exec, rows)
}

// waitingRow returns the row of a message that waits in the lane of its key.
func (l lanes) waitingRow(m driver.Message, p position) queue.Row {
	m.Header = withHeader(m.Header, queue.OrderKeyHeader, p.orderKey)
	return queue.Row{Lane: l.ofKey(p.orderKey), DueAt: queue.Never + p.number, Message: m}
}

// newNotices returns the messages that ask a consumer to advance order keys. A body has a key on each line.
func newNotices(orderKeys []string) []driver.Outgoing {
	var notices []driver.Outgoing
	for part := range slices.Chunk(orderKeys, maxRows) {
		notices = append(notices, driver.Outgoing{Body: []byte(strings.Join(part, "\n"))})
	}
	return notices
}

// keysInNotice returns the order keys that a notice names.
func keysInNotice(notice *driver.Message) []string { return strings.Fields(string(notice.Body)) }

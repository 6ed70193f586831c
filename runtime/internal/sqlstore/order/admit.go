package order

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// Arrivals implements [driver.Inbox]. Its messages are the notices of senders.
func (in *inbox) Arrivals() driver.Subscription { return in.notices }

// Admit implements [driver.Inbox].
func (in *inbox) Admit(ctx context.Context, msgs []*driver.Message) error {
	var orderKeys []string
	var arrivals []arrival
	if in.notices != nil {
		for _, notice := range msgs {
			orderKeys = append(orderKeys, keysInNotice(notice)...)
		}
	} else {
		arrivals = in.arrivalsOf(msgs)
		orderKeys = keysOf(arrivals)
	}

	defer in.messages.Notify(in.lanes.home)
	return in.db.WriteAtomically(ctx, func(r sqldb.Runner) error {
		k, err := in.lockKeys(r, in.lanes, orderKeys)
		if err != nil {
			return err
		}
		if err := k.store(arrivals); err != nil {
			return err
		}
		return k.advanceAndAnnounce()
	})
}

// An arrival is a message that has no place in the order yet.
type arrival struct {
	position
	msg      *driver.Message
	wasFirst bool // whether it has been the first of its key, and must be so again
}

func (in *inbox) arrivalsOf(msgs []*driver.Message) []arrival {
	arrivals := make([]arrival, len(msgs))
	for i, m := range msgs {
		m.Queue = in.queue
		arrivals[i] = arrival{position: positionOf(m, in.order.KeyOf), msg: m}
	}
	return arrivals
}

func keysOf(arrivals []arrival) []string {
	var orderKeys []string
	for _, a := range arrivals {
		if a.orderKey != "" {
			orderKeys = append(orderKeys, a.orderKey)
		}
	}
	return orderKeys
}

// store writes each arrival to the lane in which it must wait. One without an order key is due at once.
func (k keys) store(arrivals []arrival) error {
	arrivals = slices.SortedStableFunc(slices.Values(arrivals), func(a, b arrival) int {
		return cmp.Compare(a.number, b.number)
	})
	cursors, err := k.readCursors(arrivals)
	if err != nil {
		return err
	}

	rows := make([]queue.Row, len(arrivals))
	for i, a := range arrivals {
		if a.orderKey == "" {
			rows[i] = queue.Row{Lane: k.lanes.home, Message: *a.msg}
			rows[i].Message.Header = queue.WithoutStoreHeaders(a.msg.Header)
			continue
		}
		rows[i] = k.lanes.waitingRow(*a.msg, a.position)
		if a.wasFirst {
			rows[i].DueAt = 0
		}
		if c := cursors[k.lanes.early(a.position)]; a.number > 0 && !c.accept(a.number) {
			rows[i].Lane = c.id
			c.hasGap = true
		}
	}
	if err := k.messages.InsertRows(k.r.Context, k.r.Conn.ExecContext, rows); err != nil {
		return err
	}
	return k.saveCursors(slices.Collect(maps.Values(cursors)))
}

// place takes messages that were fetched from the home lane, although nobody has made them the first of their
// key, and stores them in their places. They come from a sender that knows no order, from a relay, or from
// the redrive of a dead letter that blocked nothing.
func (in *inbox) place(ctx context.Context, arrivals []arrival) error {
	defer in.messages.Notify(in.lanes.home)
	return in.db.Transact(ctx, sqldb.Urgent, func(r sqldb.Runner) error {
		k, err := in.lockKeys(r, in.lanes, keysOf(arrivals))
		if err != nil {
			return err
		}
		// The first release's qgenctl redrives a letter without its header. That message is first all the same.
		isFirst, err := k.firstSeqs()
		if err != nil {
			return err
		}
		msgs := make([]*driver.Message, len(arrivals))
		for i, a := range arrivals {
			arrivals[i].wasFirst = isFirst[queue.Seq(a.msg)]
			msgs[i] = a.msg
		}

		if err := in.messages.Remove(r, msgs); err != nil {
			return err
		}
		if err := k.store(arrivals); err != nil {
			return err
		}
		_, err = k.advance()
		return err
	})
}

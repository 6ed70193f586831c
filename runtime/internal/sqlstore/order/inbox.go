package order

import (
	"context"
	"errors"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// An inbox implements [driver.Inbox] for one consumer of one queue.
type inbox struct {
	*Tables
	lanes lanes
	queue driver.Queue
	order driver.Order

	home    driver.Subscription
	notices driver.Subscription // nil if the queue's messages come through another broker

	repairedUpTo string // the id after which the next call of Repair goes on
}

// Inbox implements [driver.Orderer].
func (t *Tables) Inbox(route driver.Route, c driver.Consumer, o driver.Order) (driver.Inbox, error) {
	if t.unsupported != nil {
		return nil, t.unsupported
	}
	l := t.lanesOf(route, c.Queue.Name)
	in := &inbox{Tables: t, lanes: l, queue: c.Queue, order: o, home: t.messages.SubscribeToLane(l.home, c.Lease)}
	if !route.Relay {
		in.notices = t.messages.SubscribeToLane(l.notices(), c.Lease)
	}
	t.repairs.add(in)
	t.gaps.add(in)
	return in, nil
}

func (in *inbox) Close() error {
	in.repairs.remove(in)
	in.gaps.remove(in)
	return nil
}

// orderKeyOf returns the order key of a message that has been given its place, and otherwise an empty string.
func orderKeyOf(m *driver.Message) string { return m.Header[queue.OrderKeyHeader] }

// Fetch returns only messages that are the first of their key, or that have no order key.
func (in *inbox) Fetch(ctx context.Context, limit int) ([]*driver.Message, error) {
	for {
		fetched, err := in.home.Fetch(ctx, limit)
		if err != nil {
			return nil, err
		}
		ready, unplaced := in.sortOut(fetched)
		if len(unplaced) > 0 {
			err = in.placeOrHandBack(ctx, unplaced)
		}
		if len(ready) > 0 {
			return ready, nil // If err is not nil, a later fetch meets it again.
		}
		if err != nil {
			return nil, err
		}
	}
}

func (in *inbox) sortOut(fetched []*driver.Message) (ready []*driver.Message, unplaced []arrival) {
	for _, m := range fetched {
		if orderKeyOf(m) != "" {
			ready = append(ready, m)
		} else if p := positionOf(m, in.order.KeyOf); p.orderKey == "" {
			ready = append(ready, m)
		} else {
			unplaced = append(unplaced, arrival{position: p, msg: m})
		}
	}
	return ready, unplaced
}

// placeOrHandBack leaves none of the messages leased, even if ctx has ended.
func (in *inbox) placeOrHandBack(ctx context.Context, arrivals []arrival) error {
	ctx, cancel := sqldb.Detach(ctx)
	defer cancel()
	err := in.place(ctx, arrivals)
	if err == nil {
		return nil
	}

	settlements := make([]driver.Settlement, len(arrivals))
	for i, a := range arrivals {
		settlements[i] = driver.Settlement{Message: a.msg, Action: driver.HandBack, Delay: placeAgainAfter}
	}
	return errors.Join(err, in.home.Settle(ctx, settlements))
}

// placeAgainAfter is how long a message waits after an error has kept it from its place.
const placeAgainAfter = time.Second

func (in *inbox) Extend(ctx context.Context, msgs []*driver.Message) error {
	return in.home.Extend(ctx, msgs)
}

func (in *inbox) Settle(ctx context.Context, settlements []driver.Settlement) error {
	var acked []*driver.Message
	var others []driver.Settlement
	for _, s := range settlements {
		if s.Action == driver.Ack && orderKeyOf(s.Message) != "" {
			acked = append(acked, s.Message)
		} else {
			others = append(others, s)
		}
	}

	var errs []error
	if len(acked) > 0 {
		errs = append(errs, in.ack(ctx, acked))
	}
	if len(others) > 0 {
		errs = append(errs, in.home.Settle(ctx, others))
	}
	return errors.Join(errs...)
}

// ack removes messages and advances their keys. A message that has been fetched again since stays, and so
// still holds its key.
//
// It wakes only this process, which has just freed a worker. On PostgreSQL, transactions that notify other
// processes commit one at a time.
func (in *inbox) ack(ctx context.Context, msgs []*driver.Message) error {
	ids := make([]string, len(msgs))
	for i, m := range msgs {
		ids[i] = in.lanes.ofKey(orderKeyOf(m))
	}

	var moved bool
	err := in.db.Transact(ctx, sqldb.Urgent, func(r sqldb.Runner) error {
		k, err := in.lockExistingKeys(r, in.lanes, ids)
		if err != nil {
			return err
		}
		if err := in.messages.Remove(r, msgs); err != nil {
			return err
		}
		moved, err = k.advance()
		return err
	})
	if moved {
		in.messages.Notify(in.lanes.home)
	}
	return err
}

package drivertest_test

import (
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

type batches = []driver.Batch

// eventMethods is the part of an [adapter] for headers, atomic sends and order. A fault replaces some of its fields.
type eventMethods struct {
	sendAll   func(ctx, batches) error
	sendAllIn func(_ ctx, tx any, _ driver.Route, _ batches) error
	inbox     func(ctx, driver.Route, driver.Consumer, driver.Order) (driver.Inbox, error)
}

func newEventMethods(db *sqlite.DB) eventMethods {
	return eventMethods{sendAll: db.SendAll, sendAllIn: db.SendAllIn, inbox: db.Inbox}
}

func (a *adapter) KeepsHeaders()                  {}
func (a *adapter) SendAll(c ctx, b batches) error { return a.sendAll(c, b) }

func (a *adapter) SendAllIn(c ctx, tx any, r driver.Route, b batches) error {
	return a.sendAllIn(c, tx, r, b)
}

func (a *adapter) Inbox(c ctx, r driver.Route, consumer driver.Consumer, o driver.Order) (driver.Inbox, error) {
	return a.inbox(c, r, consumer, o)
}

// A brokenInbox is a correct inbox, in which a fault can replace each of these fields.
type brokenInbox struct {
	driver.Inbox
	arrivals func() driver.Subscription
	settle   func(ctx, []driver.Settlement) error
	admit    func(ctx, messages) error
	bury     func(ctx, *driver.Message, driver.DeadLetter, driver.Origin) (bool, error)
	repair   func(ctx) error
	newGaps  func(ctx, time.Duration) ([]driver.Gap, error)
}

// breakInbox returns a fault that changes each inbox of an adapter.
func breakInbox(change func(*adapter, *brokenInbox)) func(*adapter) {
	return func(a *adapter) {
		a.inbox = func(c ctx, r driver.Route, consumer driver.Consumer, o driver.Order) (driver.Inbox, error) {
			inner, err := a.db.Inbox(c, r, consumer, o)
			if err != nil {
				return nil, err
			}
			in := &brokenInbox{
				Inbox:    inner,
				arrivals: inner.Arrivals,
				settle:   inner.Settle,
				admit:    inner.Admit,
				bury:     inner.Bury,
				repair:   inner.Repair,
				newGaps:  inner.NewGaps,
			}
			change(a, in)
			return in, nil
		}
	}
}

func (in *brokenInbox) Arrivals() driver.Subscription               { return in.arrivals() }
func (in *brokenInbox) Settle(c ctx, all []driver.Settlement) error { return in.settle(c, all) }
func (in *brokenInbox) Admit(c ctx, msgs messages) error            { return in.admit(c, msgs) }
func (in *brokenInbox) Repair(c ctx) error                          { return in.repair(c) }

func (in *brokenInbox) Bury(c ctx, msg *driver.Message, d driver.DeadLetter, from driver.Origin) (bool, error) {
	return in.bury(c, msg, d, from)
}

func (in *brokenInbox) NewGaps(c ctx, age time.Duration) ([]driver.Gap, error) {
	return in.newGaps(c, age)
}

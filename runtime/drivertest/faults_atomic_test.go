package drivertest_test

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

var atomicFaults = contract{
	"SendAll must send all of the messages or none.": {
		{"sends only the first batch", "atomic/each queue", "no message came", func(a *adapter) {
			a.sendAll = func(c ctx, b batches) error { return a.db.SendAll(c, b[:1]) }
		}},
		{"commits each batch of SendAll", "atomic/a send that fails", "SendAll reached only one", func(a *adapter) {
			a.sendAll = func(c ctx, b batches) error { return oneByOne(c, b, a.db.SendAll) }
		}},
		{"leaves out a subscriber", "events/each subscriber", "until each subscriber has", func(a *adapter) {
			a.sendAllIn = func(c ctx, tx any, r driver.Route, b batches) error {
				return a.db.SendAllIn(c, tx, r, b[:1])
			}
		}},
	},
	"Unlike the argument of [Sender.Send], it may have any size.": {
		{"cuts a batch short", "atomic/each queue", "no message came", editBatches(func(b *driver.Batch) {
			b.Messages = b.Messages[:min(len(b.Messages), driver.MaxBatchCount)]
		})},
	},
	"SendAllIn is like [AtomicSender.SendAll], but takes the given route, and sends inside tx": {
		{"commits each batch of SendAllIn", "atomic/a send that fails", "transaction reached only", sendEachBatchIn},
		{"sends a batch before it refuses the next", "atomic/a route", `"before the refusal"`, sendEachBatchIn},
		{"commits the caller's transaction", "atomic/each queue", `message came: "rolled back"`, func(a *adapter) {
			a.sendAllIn = func(c ctx, tx any, r driver.Route, b batches) error {
				err := a.db.SendAllIn(c, tx, r, b)
				if own, ok := tx.(*sql.Tx); ok && err == nil {
					_, err = own.ExecContext(c, "COMMIT; BEGIN")
				}
				return err
			}
		}},
		{"relays everything", "atomic/each queue", "no message came",
			editAllRoute(func(r *driver.Route) { r.Relay = true })},
		{"takes a route without ids", "atomic/a route", "because of $id",
			editAllRoute(func(r *driver.Route) { r.NoIDs = false })},
	},
	"get their places in the order in which their sends commit, and within a batch in the batch's order.": {
		{"reverses a batch", "inbox/messages come", `without a transaction t`, reverseBatches},
		{"reverses a publish", "events/each subscriber", "the effects that were committed", reverseBatches},
		{"gives a place when a send begins", "inbox/messages come", "whose send committed first", returnEarly},
	},
	"the store must give each message with an order key an [OrderHeader].": {
		{"gives no numbers", "inbox/an early", "has no driver.OrderHeader",
			editSentAll(func(m *driver.Outgoing) { m.OrderKey = "" })},
	},
}

// oneByOne sends each batch in a transaction of its own. It pauses between them, so that a timeout can fall there.
func oneByOne(c ctx, all batches, send func(ctx, batches) error) error {
	for i := range all {
		if err := send(c, all[i:i+1]); err != nil {
			return err
		}
		select {
		case <-c.Done():
			return c.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}

func sendEachBatchIn(a *adapter) {
	a.sendAllIn = func(c ctx, tx any, r driver.Route, b batches) error {
		return oneByOne(c, b, func(c ctx, one batches) error { return a.db.SendAllIn(c, tx, r, one) })
	}
}

// returnEarly makes a send seem to commit while an earlier one is open, although it gets the later place.
func returnEarly(a *adapter) {
	a.sendAllIn = func(c ctx, tx any, r driver.Route, b batches) error {
		if string(b[0].Messages[0].Body) != "b began second" {
			return a.db.SendAllIn(c, tx, r, b)
		}
		go func() { _ = a.db.SendAllIn(context.WithoutCancel(c), tx, r, b) }()
		return nil
	}
}

var reverseBatches = editBatches(func(b *driver.Batch) {
	b.Messages = slices.Clone(b.Messages)
	slices.Reverse(b.Messages)
})

// editBatches changes each batch of SendAllIn.
func editBatches(edit func(*driver.Batch)) func(*adapter) {
	return func(a *adapter) {
		a.sendAllIn = func(c ctx, tx any, r driver.Route, b batches) error {
			return a.db.SendAllIn(c, tx, r, edited(b, edit))
		}
	}
}

// editSentAll changes each message of SendAllIn.
func editSentAll(edit func(*driver.Outgoing)) func(*adapter) {
	return editBatches(func(b *driver.Batch) { b.Messages = edited(b.Messages, edit) })
}

// editAllRoute changes the route of SendAllIn.
func editAllRoute(edit func(*driver.Route)) func(*adapter) {
	return func(a *adapter) {
		a.sendAllIn = func(c ctx, tx any, r driver.Route, b batches) error {
			edit(&r)
			return a.db.SendAllIn(c, tx, r, b)
		}
	}
}

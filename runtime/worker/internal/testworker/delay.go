//go:build js && wasm

package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime"
)

// A reminder describes a delayed send to the queue emails, or a cancel there.
type reminder struct {
	Through     string // "bindings", "config" or "tx"
	Cancellable bool   // whether the queue is taken to be cancellable
	Count       int    // of messages to send; if it is zero, the call is a cancel
	Hours       int    // their delay
	Order       int64  // the order to cancel
}

// remind returns what a cancel has reported, or false for a send.
func (rs routes) remind(ctx context.Context, r reminder) (removed bool, err error) {
	var sender runtime.Sender = rs.cfg
	switch r.Through {
	case "bindings":
		sender = rs.env.Queues()
	case "tx":
		tx := rs.db.Pool().MustBeginTx(ctx, nil)
		defer func() { err = cmp.Or(err, tx.Commit()) }()
		sender = rs.cfg.Sender(tx)
	}
	q := *queueEmails
	q.Cancellable = r.Cancellable
	if r.Count == 0 {
		return runtime.Cancel(ctx, sender, &q, messageCharge, Charge{OrderID: r.Order})
	}

	msgs := make([]Charge, r.Count)
	for i := range msgs {
		msgs[i].OrderID = int64(i)
	}
	opts := []runtime.SendOption{runtime.Delay(time.Duration(r.Hours) * time.Hour)}
	return false, runtime.SendBatch(ctx, sender, &q, messageCharge, msgs, opts)
}

// describeReminder returns the text of err, or else "true" or "false".
func describeReminder(removed bool, err error) []byte {
	if err != nil {
		return []byte(err.Error())
	}
	return fmt.Append(nil, removed)
}

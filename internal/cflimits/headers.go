package cflimits

import (
	"errors"
	"fmt"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A message on Cloudflare Queues is only a body. This file refuses what needs a header beside it.

// CheckHeaders returns an error that is marked [driver.ErrRejected] if a message has a user's header, or a place
// in an order. The context of a trace is no error, and is dropped.
func CheckHeaders(q driver.Queue, batch []driver.Outgoing) error {
	for _, m := range batch {
		switch {
		case m.OrderKey != "" || m.Header[driver.OrderHeader] != "":
			return driver.Mark(noOrder(q), driver.ErrRejected)
		case m.NeedsHeader:
			err := errors.New("a message on Cloudflare Queues has no headers; put the value in the message")
			return driver.Mark(err, driver.ErrRejected)
		}
	}
	return nil
}

// CheckConsumer returns an error that is marked [driver.ErrMisconfigured] if the consumer's queue has order_by.
func CheckConsumer(c driver.Consumer) error {
	if c.Ordered {
		return driver.Mark(noOrder(c.Queue), driver.ErrMisconfigured)
	}
	return nil
}

func noOrder(q driver.Queue) error {
	return fmt.Errorf("the queue %s has order_by, and Cloudflare Queues has no header to carry a message's place; "+
		"use newest_wins, or an SQL database or JetStream as the broker", q.Name)
}

// Package batches sends any number of messages in batches that every broker accepts.
package batches

import (
	"context"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Send sends msgs in order, and stops at the first error. It returns how many were confirmed.
func Send(ctx context.Context, sender driver.Sender, q driver.Queue, msgs []driver.Outgoing) (sent int, err error) {
	for sent < len(msgs) {
		batch := first(msgs[sent:])
		if err := sender.Send(ctx, q, batch); err != nil {
			return sent, err
		}
		sent += len(batch)
	}
	return sent, nil
}

// first returns the longest start of msgs that is within the limits of a batch, and at least one message.
func first(msgs []driver.Outgoing) []driver.Outgoing {
	size := 0
	for i, msg := range msgs {
		size += len(msg.Body)
		if i == driver.MaxBatchCount || (i > 0 && size > driver.MaxBatchBytes) {
			return msgs[:i]
		}
	}
	return msgs
}

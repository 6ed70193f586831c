// Package batches sends any number of messages in batches that every broker accepts.
package batches

import (
	"context"

	"github.com/qgen-go/qgen/internal/split"
	"github.com/qgen-go/qgen/runtime/driver"
)

// Send sends msgs in order, and stops at the first error. It returns how many were confirmed.
func Send(ctx context.Context, sender driver.Sender, q driver.Queue, msgs []driver.Outgoing) (sent int, err error) {
	sizeOf := func(m driver.Outgoing) int { return len(m.Body) }
	for batch := range split.Within(msgs, driver.MaxBatchCount, driver.MaxBatchBytes, sizeOf) {
		if err := sender.Send(ctx, q, batch); err != nil {
			return sent, err
		}
		sent += len(batch)
	}
	return sent, nil
}

package queuetest

import (
	"context"
	"slices"

	"github.com/qgen-go/qgen/runtime/driver"
)

// This file delivers many messages at once to a batch handler.

// FetchesInBulk implements [driver.BulkBroker].
func (*broker) FetchesInBulk() {}

// fillBatch returns first, and the messages that are delivered together with it. It takes those from the broker.
// There are none unless the queue has a batch handler.
func (q *Queues) fillBatch(first *message) []*message {
	q.t.Helper()
	batch := []*message{first}
	queue := first.delivery.Queue.Name
	consumer := q.consumers[queue].Describe(q.config)
	// A breaker's probe is the only message of its delivery.
	if !consumer.Batched || q.oneByOne || first.isRedelivered() || q.Paused(queue) {
		return batch
	}

	size := len(first.delivery.Body)
	for _, m := range q.broker.dueForFirstTime(queue) {
		size += len(m.delivery.Body)
		if len(batch) == consumer.BatchSize || size > driver.MaxBulkBytes {
			break
		}
		if q.takeInTurn(m, 0) {
			batch = append(batch, m)
			q.hasBatched = true
		}
	}
	return batch
}

// isRedelivered reports whether the runtime will give m a call of its own.
func (m *message) isRedelivered() bool { return m.delivery.Attempt > 1 }

// dueForFirstTime returns the messages of a queue that are due, and are not redelivered.
func (b *broker) dueForFirstTime(queue string) (due []*message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, m := range b.waiting {
		if m.due <= b.now && m.delivery.Queue.Name == queue && !m.isRedelivered() {
			due = append(due, m)
		}
	}
	return due
}

// CompleteBatch has the same points for a crash as [process.Complete].
func (p *process) CompleteBatch(
	ctx context.Context, bids []driver.Bid, r driver.Route, work func([]int, driver.Tx) error,
) ([]driver.Member, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	var members []driver.Member
	var err error
	if !p.crashed.Load() {
		members, err = p.clockedStore.CompleteBatch(ctx, bids, r, func(part []int, tx driver.Tx) error {
			err := p.withCrashPoints(func(tx driver.Tx) error { return work(part, tx) })(tx)
			if isWriteOutsideTx(err) {
				// End the delivery, as each smaller call would wait for the lock again.
				p.writeOutsideTx.Store(&err)
				p.crashed.Store(true)
			}
			if p.crashed.Load() {
				stop()
			}
			return err
		})
	}

	hasWon := func(m driver.Member) bool { return m.Won }
	if p.crashed.Load() || err == nil && slices.ContainsFunc(members, hasWon) && p.crashesAt(beforeAck) {
		duplicate := driver.Member{Lost: true, Claim: driver.Claim{State: driver.Done}}
		return slices.Repeat([]driver.Member{duplicate}, len(bids)), nil
	}
	return members, err
}

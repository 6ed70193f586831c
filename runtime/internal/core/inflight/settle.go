package inflight

import (
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
)

// maxSettleDelay is how long a settlement waits for those of other messages, to share one call to the broker.
const maxSettleDelay = 25 * time.Millisecond

// maxSettlements returns the most settlements in one call. An inbox needs several statements for each call, and
// with larger calls it catches up when it falls behind the handlers.
func (t *Tracker) maxSettlements() int {
	if t.Ordered {
		return 5 * driver.MaxBatchCount
	}
	return driver.MaxBatchCount
}

func (t *Tracker) settleLoop() {
	for first := range t.settlements {
		batch := t.collectBatch(first)
		t.forget(batch)
		if err := t.trySettle(batch); err != nil {
			// Repeat it in the background, so that the batches behind it do not wait.
			t.goroutines.Go(func() { t.settleAgain(batch, err) })
		}
	}
}

// collectBatch returns first together with the settlements that follow it soon. It does not wait once it has
// a settlement for each message in flight.
func (t *Tracker) collectBatch(first driver.Settlement) []driver.Settlement {
	batch := []driver.Settlement{first}
	deadline := time.After(maxSettleDelay)
	for {
		inFlight, fetching := t.state()
		if len(batch) >= min(inFlight, t.maxSettlements()) {
			return batch
		}
		select {
		case s, open := <-t.settlements:
			if !open {
				return batch
			}
			batch = append(batch, s)
		case <-fetching:
			for range min(len(t.settlements), t.maxSettlements()-len(batch)) {
				batch = append(batch, <-t.settlements)
			}
			return batch
		case <-deadline:
			return batch
		}
	}
}

func (t *Tracker) state() (inFlight int, fetching <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.messages), t.fetching
}

// forget stops extending the leases of a batch. If one of its messages is to come again, it also waits for an
// extension that is in progress, which could otherwise replace that message's delay.
func (t *Tracker) forget(batch []driver.Settlement) {
	if slices.ContainsFunc(batch, comesAgain) {
		t.extendLock <- struct{}{}
		defer func() { <-t.extendLock }()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range batch {
		delete(t.messages, s.Message)
	}
}

// IsAck reports whether s removes its message from the broker.
func IsAck(s driver.Settlement) bool { return s.Action == driver.Ack }

func comesAgain(s driver.Settlement) bool { return !IsAck(s) }

func (t *Tracker) trySettle(batch []driver.Settlement) error {
	if err := t.Subscription.Settle(t.Phases.Final, batch); err != nil {
		return err
	}
	if slices.ContainsFunc(batch, IsAck) {
		t.Retrier.NoteAck()
	}
	if t.OnSettled != nil {
		t.OnSettled(batch)
	}
	return nil
}

// settleAgain repeats a batch that has failed with err, and waits out any outage. After any other error it
// settles the messages one by one. Those that fail even then are delivered again when their leases end.
func (t *Tracker) settleAgain(batch []driver.Settlement, err error) {
	ctx := t.Phases.Final
	err = t.Retrier.Redo(ctx, "settle messages", err, func() error { return t.trySettle(batch) })
	if err == nil {
		return
	}

	unsettled := 0
	for _, s := range batch {
		s.Error = errtext.ASCII(s.Error) // The broker may be unable to store the text as it is.
		if ctx.Err() != nil || t.trySettle([]driver.Settlement{s}) != nil {
			unsettled++
		}
	}
	if unsettled > 0 {
		t.Logger.WarnContext(ctx, "left messages unsettled; they will be delivered again", "count", unsettled)
	}
}

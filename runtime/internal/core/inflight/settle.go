package inflight

import (
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
)

// maxSettleDelay is how long a settlement waits for those of other messages, to share one call to the broker.
const maxSettleDelay = 25 * time.Millisecond

func (t *Tracker) settleLoop() {
	for t.waitForCall() {
		batch := t.takeBatch()
		t.forget(batch)
		err := t.trySettle(batch)
		t.makeRoom(batch)
		if err != nil {
			// Repeat it in the background, so that the batches behind it do not wait.
			t.goroutines.Go(func() { t.settleAgain(batch, err) })
		}
	}
}

// waitForCall returns once it is time to pass settlements to the broker. It reports false if there will be no more.
func (t *Tracker) waitForCall() bool {
	var deadline <-chan time.Time
	for {
		t.mu.Lock()
		hasAny, isDue, closed := len(t.waiting) > 0, t.isCallDue(), t.closed
		t.mu.Unlock()
		if isDue || closed {
			return hasAny
		}

		if hasAny && deadline == nil {
			deadline = time.After(maxSettleDelay)
		}
		select {
		case <-t.toSettle:
		case <-deadline:
			return true
		}
	}
}

// isCallDue reports whether settlements are waiting that should not wait for others: because they fill a call,
// because no other message is in flight, or because a fetch may depend on them. The caller holds t.mu.
func (t *Tracker) isCallDue() bool {
	if len(t.waiting) == 0 {
		return false
	}
	return len(t.waiting) >= min(len(t.messages), t.maxCount()) || t.unsettled.bytes >= driver.MaxBulkBytes ||
		t.Ordered && t.fetching
}

// takeBatch returns the oldest settlements, as many as fit in a call.
func (t *Tracker) takeBatch() []driver.Settlement {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := min(len(t.waiting), t.maxCount())
	batch, rest := t.waiting[:n:n], t.waiting[n:]
	// The rest moves to a new array, as the old one would keep the bodies of the batch in memory.
	t.waiting = append(make([]driver.Settlement, 0, len(t.waiting)), rest...)
	return batch
}

// makeRoom stops counting a batch as unsettled.
func (t *Tracker) makeRoom(batch []driver.Settlement) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unsettled.count -= len(batch)
	for _, s := range batch {
		t.unsettled.bytes -= len(s.Message.Body)
	}
	signal(t.hasRoom)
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

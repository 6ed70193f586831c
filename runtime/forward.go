package runtime

import (
	"context"
	"errors"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// forwardAll sends a batch from the outbox to the broker, and returns what becomes of each message.
func (r *relay) forwardAll(batch []*driver.Message) (settlements []driver.Settlement) {
	byQueue := map[driver.Queue][]*driver.Message{}
	for _, msg := range batch {
		byQueue[msg.Queue] = append(byQueue[msg.Queue], msg)
	}
	for q, msgs := range byQueue {
		settlements = append(settlements, r.forward(q, msgs)...)
	}
	return settlements
}

// forward is forwardAll for the messages of one queue.
func (r *relay) forward(q driver.Queue, msgs []*driver.Message) []driver.Settlement {
	settlements := make([]driver.Settlement, len(msgs))
	var cause error
	left, tries := 0, 0
	for i, err := range r.sendEach(q, msgs) {
		msg := msgs[i]
		if errors.Is(err, driver.ErrRejected) && r.deadLetter(msg, err) {
			err = nil
		}
		if err == nil {
			settlements[i] = driver.Settlement{Message: msg, Action: driver.Ack}
			continue
		}
		settlements[i] = driver.Settlement{
			Message: msg, Action: driver.Retry, Delay: relayBackoff.Delay(msg.Attempt), Error: errorText(err),
		}
		cause, left, tries = err, left+1, max(tries, msg.Attempt)
	}
	if left > 0 {
		ctx := r.phases.abort
		r.cfg.Logger.WarnContext(ctx, "cannot relay messages; they stay in the outbox",
			"queue", q.Name, "count", left, "error", errorText(cause))
		if isLasting(cause) || tries >= relayTriesToReport {
			r.retrier.reporter.report(ctx, "relay messages to "+q.Name, cause)
		}
	}
	return settlements
}

// sendEach sends msgs, and returns an error or nil for each. If one of them may have made a batch
// fail, it tries each alone, so that a bad message holds up no other.
func (r *relay) sendEach(q driver.Queue, msgs []*driver.Message) []error {
	out := make([]driver.Outgoing, len(msgs))
	for i, msg := range msgs {
		out[i] = driver.Outgoing{ID: msg.ID, Body: msg.Body, Header: msg.Header}
	}
	errs := make([]error, len(msgs))
	sent, err := sendInBatches(r.phases.abort, r, q, out)
	for i := sent; i < len(msgs); i++ {
		ofQueue := errors.Is(err, driver.ErrUnavailable) || errors.Is(err, driver.ErrMisconfigured)
		if len(msgs) > 1 && !ofQueue {
			err = r.Send(r.phases.abort, q, out[i:i+1])
		}
		errs[i] = err
	}
	return errs
}

// Send passes one batch to the broker, unless its queue is resting.
func (r *relay) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	start := time.Now()
	if rest := r.resting[q.Name]; start.Before(rest.until) {
		return rest.cause
	}
	ctx, cancel := context.WithTimeout(ctx, relayTimeout)
	defer cancel()
	err := r.cfg.Broker.Send(ctx, q, batch)
	if took := time.Since(start); took > time.Second && err != nil && !errors.Is(err, driver.ErrRejected) {
		r.resting[q.Name] = rest{until: time.Now().Add(min(2*took, relayBackoff.Max)), cause: err}
	}
	return err
}

// deadLetter stores a message that the broker has rejected, and reports whether that has worked.
func (r *relay) deadLetter(msg *driver.Message, cause error) bool {
	letter := DeadLetter{
		Scope: r.cfg.Scope, Queue: msg.Queue.Name, MessageID: msg.ID, Body: msg.Body, Attempts: msg.Attempt,
		Reason: ReasonUndeliverable, LastError: errorText(cause), SentAt: msg.Timestamp,
	}
	from := driver.Origin{Queue: msg.Queue, Route: r.route}
	if err := storeDeadLetter(r.phases.final, r.cfg.Store, r.retrier, letter, from); err != nil {
		return false
	}
	r.cfg.Logger.ErrorContext(r.phases.final, "stored a dead letter",
		"queue", letter.Queue, "id", msg.ID, "reason", string(letter.Reason), "error", letter.LastError)
	r.mu.Lock()
	r.undeliverable[letter.Queue] = true
	r.mu.Unlock()
	r.alerter.notify()
	return true
}

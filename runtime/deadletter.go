package runtime

import (
	"context"
	"errors"
	"log/slog"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A DeadLetter is a message that the runtime gave up on, as it is kept in the store.
type DeadLetter = driver.DeadLetter

// The reasons for a dead letter.
const (
	ReasonInvalid   driver.Reason = "invalid"   // not JSON, against the schema, or with an empty key
	ReasonConflict  driver.Reason = "conflict"  // the key was claimed with other must_match values
	ReasonInDoubt   driver.Reason = "in_doubt"  // under in_doubt: hold, the effect may have happened
	ReasonExhausted driver.Reason = "exhausted" // no attempt is left
	ReasonPermanent driver.Reason = "permanent" // the handler returned Permanent
	// ReasonUndeliverable is for a message in the outbox that its broker will never accept.
	ReasonUndeliverable driver.Reason = "undeliverable"
)

// storeDeadLetter stores a letter, through any outage. If the store cannot hold the letter's texts,
// as for its character set, it stores them in ASCII.
func storeDeadLetter(ctx context.Context, store driver.Store, r *retrier, letter DeadLetter, from driver.Origin) error {
	try := func() error {
		return r.throughOutage(ctx, "store a dead letter", func() error { return store.Bury(ctx, letter, from) })
	}
	err := try()
	if err == nil || ctx.Err() != nil || errors.Is(err, driver.ErrMisconfigured) {
		return err
	}
	letter.LastError = asciiText(letter.LastError)
	letter.Key, letter.MessageID = asciiName(letter.Key), asciiName(letter.MessageID)
	return try()
}

// deadLetter stores a dead letter, and only then lets the message be acked.
func (d *delivery) deadLetter(reason driver.Reason, cause error) driver.Settlement {
	q := d.runner
	letter := DeadLetter{
		Scope: q.cfg.Scope, Queue: q.consumer.queue.Name, MessageID: d.msg.ID, Key: d.job.Key, Body: d.msg.Body,
		Attempts: d.history.attempt(), Reason: reason, LastError: errorText(cause), SentAt: d.msg.Timestamp,
	}
	if d.pastLastAttempt() && (d.msg.Dead || q.attempts.isKept()) { // this delivery is no attempt
		letter.Attempts = d.history.failures
	}
	from := driver.Origin{Queue: driverQueue(q.consumer.queue), Route: q.route, External: d.job.external}
	if err := storeDeadLetter(d.phases.final, d.store, q.retrier, letter, from); err != nil {
		return d.postpone()
	}
	d.log(slog.LevelError, "stored a dead letter", "reason", string(reason), "error", letter.LastError)
	q.alerter.notify()
	d.result.Reason = reason
	return d.end(driver.OutcomeDeadLetter, driver.Settlement{Action: driver.Ack}, cause)
}

// deadLetterUnlessDone spares an operator the letter if a duplicate, or a commit that seemed to
// fail, has done the work meanwhile.
func (d *delivery) deadLetterUnlessDone(reason driver.Reason, cause error) driver.Settlement {
	if d.bid.Key != "" {
		claim, err := d.lookUp(d.phases.final)
		if err == nil && claim.State == driver.Done && d.job.conflict(claim.Fingerprint) == nil {
			return d.duplicate()
		}
	}
	return d.deadLetter(reason, cause)
}

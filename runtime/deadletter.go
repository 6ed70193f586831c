package runtime

import (
	"context"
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

// bury stores a dead letter, and only then lets the message be acked.
func (d *delivery) bury(reason driver.Reason, cause error) driver.Settlement {
	letter := DeadLetter{
		Scope: d.Scope, Queue: d.queue.Name, MessageID: d.msg.ID, Key: d.job.Key, Body: d.msg.Body,
		Attempts: d.msg.Attempt, Reason: reason, LastError: errorText(cause), SentAt: d.msg.Timestamp,
	}
	if d.msg.Dead { // where the count has started again
		letter.Attempts = d.settings.MaxRetries + 1
	}
	from := driver.Origin{Queue: driverQueue(d.queue), Route: d.route, External: d.job.external}
	if !d.persist(d.final, "store a dead letter", func() error { return d.Store.Bury(d.final, letter, from) }) {
		return d.handBack(0)
	}
	d.log(slog.LevelError, "stored a dead letter", "reason", string(reason), "error", letter.LastError)
	select {
	case d.buried <- struct{}{}:
	default:
	}
	d.result.Reason = reason
	return d.end(driver.OutcomeDeadLetter, driver.Settlement{Action: driver.Ack}, cause)
}

// buryUnlessDone spares an operator the letter if a twin, or a commit that seemed to fail, has
// done the work meanwhile.
func (d *delivery) buryUnlessDone(reason driver.Reason, cause error) driver.Settlement {
	var claim driver.Claim
	if d.bid.Key != "" && d.lookUp(d.final, &claim) &&
		claim.State == driver.Done && d.job.conflict(claim.Fingerprint) == nil {
		return d.duplicate()
	}
	return d.bury(reason, cause)
}

// alertUntil fires the alerts of new dead letters, and those that another process did not finish.
// Once done has ended it fires what is left, and returns.
func (s *station) alertUntil(done context.Context) {
	for last := false; ; last = !wait(done, s.Lease/2, s.buried) {
		if err := s.alert(s.abort); err != nil && s.abort.Err() == nil {
			s.Logger.WarnContext(s.final, "cannot read or record alerts", "error", errorText(err))
		}
		if last {
			return
		}
	}
}

// alert calls the hook for each dead letter whose alert is due.
func (s *station) alert(ctx context.Context) error {
	for {
		letter, err := s.Store.NextAlert(ctx, s.Scope, s.queue.Name, s.Lease)
		if letter == nil || err != nil {
			return err
		}
		hook, cancel := context.WithTimeout(ctx, s.Lease/2)
		err = s.supervise(hook, func() error { return s.OnDeadLetter(hook, *letter) }, nil)
		cancel()
		if err != nil {
			s.Logger.ErrorContext(ctx, "the alert hook failed, and will be called again", "dead_letter", letter.ID, "error", errorText(err))
		} else if err := s.Store.Alerted(s.final, letter.ID); err != nil {
			return err
		}
	}
}

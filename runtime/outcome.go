package runtime

import (
	"errors"
	"log/slog"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Each delivery ends in exactly one of the methods below, or in deadLetter.

func (d *delivery) done() driver.Settlement {
	d.log(slog.LevelDebug, "handled a message")
	return d.end(driver.OutcomeDone, driver.Settlement{Action: driver.Ack}, nil)
}

func (d *delivery) duplicate() driver.Settlement {
	d.log(slog.LevelDebug, "acked a duplicate")
	return d.end(driver.OutcomeDuplicate, driver.Settlement{Action: driver.Ack}, nil)
}

func (d *delivery) drop(level slog.Level, event string, cause error) driver.Settlement {
	d.log(level, event, "error", errorText(cause))
	return d.end(driver.OutcomeDropped, driver.Settlement{Action: driver.Ack}, cause)
}

// retry has the message delivered again after its back-off, with the history next.
func (d *delivery) retry(cause error, next history) driver.Settlement {
	delay := d.settings.Backoff.Delay(d.history.attempt())
	if asked, ok := errors.AsType[retryAfter](cause); ok {
		delay = asked.delay
	}
	d.record.retry(d.phases.final, next)
	text := errorText(cause)
	d.log(slog.LevelWarn, "attempt failed", "retry_in", delay, "error", text)
	return d.end(driver.OutcomeRetry, driver.Settlement{Action: driver.Retry, Delay: delay, Error: text}, cause)
}

// maxHandBackDelay is the longest delay of a message that waits for a key or for a person.
const maxHandBackDelay = 30 * time.Second

// handBackToWait lets the broker keep a message that is expected to wait for about the given time.
func (d *delivery) handBackToWait(expected time.Duration) driver.Settlement {
	if d.phases.stop.Err() != nil { // another process may be able to take it at once
		return d.handBack(0)
	}
	return d.handBack(min(max(expected, time.Second), maxHandBackDelay))
}

// postpone hands back a message for which a call to the store has failed: at shutdown, or with an
// error that has been reported. Other messages go on, and this one spends no attempt.
func (d *delivery) postpone() driver.Settlement {
	// If the error strikes every message, this pause keeps the workers from racing through the queue.
	sleep(d.phases.stop, 100*time.Millisecond)
	if d.phases.stop.Err() == nil {
		d.log(slog.LevelWarn, "postponed a message, as a call to the store has failed for it")
	}
	return d.handBackToWait(d.runner.cfg.Lease / 2)
}

func (d *delivery) handBack(delay time.Duration) driver.Settlement {
	return d.end(driver.OutcomeHandedBack, driver.Settlement{Action: driver.HandBack, Delay: delay}, nil)
}

func (d *delivery) end(outcome driver.Outcome, s driver.Settlement, cause error) driver.Settlement {
	if d.observe != nil {
		d.result.Outcome, d.result.Key, d.result.Err, d.result.Delay = outcome, d.job.Key, cause, s.Delay
		d.observe(d.result)
	}
	s.Message = d.msg
	return s
}

// log passes the delivery's context, so that a log handler can add the id of its trace.
func (d *delivery) log(level slog.Level, event string, args ...any) {
	if d.runner.cfg.Logger.Enabled(d.ctx, level) {
		d.runner.cfg.Logger.Log(d.ctx, level, event, append(d.logAttrs(), args...)...)
	}
}

func (d *delivery) logAttrs() []any {
	return []any{"key", d.job.Key, "id", d.msg.ID, "attempt", d.history.attempt()}
}

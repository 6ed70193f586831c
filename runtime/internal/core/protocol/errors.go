package protocol

import (
	"errors"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// This file has the marks that change how a handler's error is decided. Package runtime exports the first
// five. Each of them returns an error even for nil: a handler that passes nil still meant to fail.

// NotDone marks an error after which the effect has certainly not happened.
func NotDone(err error) error { return notDoneError{orText(err, "not done")} }

// Permanent marks an error that no retry will cure. It implies [NotDone].
func Permanent(err error) error {
	return permanentError{NotDone(orText(err, "permanent failure"))}
}

// RetryAfter marks an error that is to be retried after delay, in place of the back-off. It implies [NotDone].
func RetryAfter(delay time.Duration, err error) error {
	return retryAfterError{
		error: NotDone(orText(err, "retry requested")),
		delay: min(max(delay, 0), driver.MaxDelay),
	}
}

// MinSnooze is the shortest delay of [Snooze] and [Throttle]. They spend no attempt, so without it a handler
// could be called in a tight loop for ever.
const MinSnooze = 100 * time.Millisecond

// Snooze returns an error that asks for the message again after delay, at no cost in attempts.
// It implies [NotDone].
func Snooze(delay time.Duration) error {
	delay = snoozeDelay(delay)
	return snoozeError{error: NotDone(fmt.Errorf("snoozed for %v", delay)), delay: delay}
}

// Throttle marks an error after which the whole queue is to pause for delay, at no cost in attempts.
// It implies [NotDone].
func Throttle(delay time.Duration, err error) error {
	return throttleError{error: NotDone(orText(err, "throttled")), delay: snoozeDelay(delay)}
}

func snoozeDelay(delay time.Duration) time.Duration {
	return min(max(delay, MinSnooze), driver.MaxDelay)
}

// Interrupted marks an error that an outage has caused, and not the handler.
func Interrupted(err error) error { return interruptedError{err} }

func orText(err error, text string) error {
	if err == nil {
		return errors.New(text)
	}
	return err
}

type notDoneError struct{ error }

func (e notDoneError) Unwrap() error { return e.error }

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

type retryAfterError struct {
	error
	delay time.Duration
}

func (e retryAfterError) Unwrap() error { return e.error }

type snoozeError struct {
	error
	delay time.Duration
}

func (e snoozeError) Unwrap() error { return e.error }

type throttleError struct {
	error
	delay time.Duration
}

func (e throttleError) Unwrap() error { return e.error }

type interruptedError struct{ error }

func (e interruptedError) Unwrap() error { return e.error }

func isNotDone(err error) bool {
	_, ok := errors.AsType[notDoneError](err)
	return ok
}

func isPermanent(err error) bool {
	_, ok := errors.AsType[permanentError](err)
	return ok
}

// requestedWait returns the action and the delay that err asks for with [Throttle] or [Snooze]. The action is
// empty if it has neither mark.
func requestedWait(err error) (Action, time.Duration) {
	if throttle, ok := errors.AsType[throttleError](err); ok {
		return Throttled, throttle.delay
	}
	if snooze, ok := errors.AsType[snoozeError](err); ok {
		return Snoozed, snooze.delay
	}
	return "", 0
}

func isInterruption(err error) bool {
	_, ok := errors.AsType[interruptedError](err)
	return ok
}

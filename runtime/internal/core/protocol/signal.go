package protocol

import "time"

// A Signal is what one run of a handler says about the system that the handler depends on.
type Signal int

const (
	// SignalNone is for a run that says nothing: a snooze, a permanent error, or a run that a shutdown or an
	// outage of the store has ended.
	SignalNone Signal = iota
	// SignalSuccess is for a handler that has succeeded.
	SignalSuccess
	// SignalFailure is for a handler that has failed, panicked or timed out.
	SignalFailure
	// SignalThrottle is for a handler that has asked for its queue to pause.
	SignalThrottle
)

// Signal returns what the result means for the pauses of its queue. The delay is that of a SignalThrottle.
// The first case that fits decides.
func (r Result) Signal() (_ Signal, delay time.Duration) {
	wait, delay := r.requestedWait()
	switch {
	case r.Err == nil:
		return SignalSuccess, 0
	case r.CommitUnknown, r.Aborted, isPermanent(r.Err), wait == Snoozed:
		return SignalNone, 0
	case wait == Throttled:
		return SignalThrottle, delay
	case isInterruption(r.Err):
		return SignalNone, 0
	default:
		return SignalFailure, 0
	}
}

package driver

import (
	"context"
	"time"
)

// A PauseKeeper is a [Store] that records which queues are paused. The setting breaker, runtime.Throttle and an
// operator's pause need it. It must be an [AttemptLog] too, as a pause hands messages back.
//
// The store keeps one record for each scope, queue and cause. It only keeps them, and the runtime interprets them.
type PauseKeeper interface {
	// CheckPauses returns an error if the store cannot keep pauses, for example because its tables are too old.
	// The runtime then calls neither of the other methods. CheckPauses must make no request.
	CheckPauses() error

	// Pauses returns all records of a scope, also those of pauses that have ended. Each process calls it about
	// once a second, so it should make a single request.
	Pauses(ctx context.Context, scope string) (Pauses, error)

	// SwapPause stores p if the record for its scope, queue and cause has the version replaces, and reports
	// whether it did. An empty replaces asks that there is no such record. Of several calls that replace the
	// same version, at most one may succeed.
	SwapPause(ctx context.Context, p Pause, replaces string) (bool, error)
}

// Pauses is what a [PauseKeeper] has recorded at one moment.
type Pauses struct {
	// Now is that moment on the store's clock. It is set even if there are no records.
	Now time.Time
	// Records are in any order.
	Records []Pause
	// InboxDue is set by a [SnoozeKeeper]. For each queue of the scope whose inbox has messages, it says when the
	// first of them is due, or when its lease ends.
	InboxDue map[string]time.Time
}

// A PauseCause says what has paused a queue. No cause ends the pause of another.
type PauseCause string

const (
	// PausedByOperator lasts until an operator resumes the queue.
	PausedByOperator PauseCause = "operator"
	// PausedByThrottle lasts as long as a handler has asked for with runtime.Throttle.
	PausedByThrottle PauseCause = "throttle"
	// PausedByBreaker lasts until a probe succeeds.
	PausedByBreaker PauseCause = "breaker"
)

// A Pause is the record of the latest pause that one cause has brought on a queue. Its times are on the store's
// clock. The store must keep them to the millisecond, and must keep a zero time zero.
type Pause struct {
	Scope, Queue string
	Cause        PauseCause
	// Since is when the pause began. It is zero for a breaker that has counted failures, and has never opened.
	Since time.Time
	// Until is when the pause ends or has ended. It is zero while the end is not known.
	Until time.Time
	// NextProbe is when an open breaker allows the next probe. During a probe, it is the end of the probe's lease.
	NextProbe time.Time
	// Reason is the operator's note, or the text of the handler's error. It is short, valid UTF-8 without NUL.
	Reason string
	// State is what else the runtime has to remember, such as a breaker's failures. It is ASCII, of at most 60,000
	// bytes.
	State string
	// Version is a random text of at most 64 bytes, which is new each time that the record is written.
	Version string
}

// InForce reports whether the pause holds at the given time on the store's clock.
func (p Pause) InForce(now time.Time) bool {
	return !p.Since.IsZero() && (p.Until.IsZero() || now.Before(p.Until))
}

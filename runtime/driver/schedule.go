package driver

import (
	"context"
	"time"
)

// A ScheduleKeeper is a [Store] that keeps a cursor for each scope and queue with a schedule. It only keeps the
// cursors, and the runtime decides which ticks to send.
type ScheduleKeeper interface {
	// CheckSchedules returns an error if the store cannot keep cursors, for example because its tables are too
	// old. A consumer with a schedule then does not start. CheckSchedules must make no request.
	CheckSchedules() error

	// ScheduleCursor returns a queue's cursor, or the zero value if it has none, and the time on the store's clock.
	ScheduleCursor(ctx context.Context, scope, queue string) (_ ScheduleCursor, now time.Time, _ error)

	// MoveScheduleCursor stores to as the cursor of q in r.Scope if the present one has the position from, and
	// reports whether it did. A zero from asks that there is no cursor, and then the batch is empty.
	//
	// It must send the batch by the route, as [Outbox.SendIn] does, if and only if it stores the cursor, also if
	// the process dies. Of several calls that move a cursor away from one position, at most one may succeed.
	MoveScheduleCursor(
		ctx context.Context, r Route, q Queue, from time.Time, to ScheduleCursor, batch []Outgoing,
	) (moved bool, _ error)
}

// A ScheduleCursor says how far a schedule has come. The store must keep its times to the millisecond, and must
// keep a zero time zero.
type ScheduleCursor struct {
	// Position is the last tick that was sent, or else the time when the schedule was first seen. No tick up to
	// it will be sent. It is never zero in a stored cursor, and never moves back.
	Position time.Time
	// LastTick is the last tick that was sent. It is zero if none has been.
	LastTick time.Time
	// NextTick is the tick that is to be sent next. It is zero if the schedule has ended.
	NextTick time.Time
	// Description says the schedule in words. It is valid UTF-8 without control characters, of at most 2,000 bytes.
	Description string
}

package schedule

import (
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// This file decides which tick to send, and does no I/O.

// missedAfter is how late a tick must be to count as missed. A Worker's trigger fires about once a minute, so two
// ticks of "* * * * *" can be due at one call although nothing has been down.
const missedAfter = 2 * time.Minute

// A NextFunc returns the first tick that is later than the given time, or zero if there is none.
type NextFunc func(after time.Time) time.Time

// plan returns what the stored cursor should be at the given time, apart from its description. If the result has
// another LastTick, that tick is to be sent.
func (next NextFunc) plan(cursor driver.ScheduleCursor, now time.Time) driver.ScheduleCursor {
	if cursor.Position.IsZero() {
		return driver.ScheduleCursor{Position: now, NextTick: next(now)}
	}
	if tick := next.due(cursor, now); !tick.IsZero() {
		return driver.ScheduleCursor{Position: tick, LastTick: tick, NextTick: next(tick)}
	}

	// The position stays, as it must not pass a tick that a replica with another expression is about to send.
	if now.After(cursor.Position) {
		cursor.NextTick = next(now)
	} else {
		cursor.NextTick = next(cursor.Position)
	}
	return cursor
}

// due returns the tick to send now, or zero.
func (next NextFunc) due(cursor driver.ScheduleCursor, now time.Time) time.Time {
	isMissed := func(tick time.Time) bool { return now.Sub(tick) >= missedAfter }
	first := next(cursor.Position)
	switch {
	case first.IsZero() || first.After(now):
		return time.Time{}
	case !isMissed(first):
		return first
	}

	// A tick before the one that the cursor awaits was not missed: the expression has changed since.
	last := next.lastUntil(first, now)
	if isMissed(last) && (cursor.NextTick.IsZero() || last.Before(cursor.NextTick)) {
		return time.Time{}
	}
	return last
}

// lastUntil returns the last tick that is not later than end, given any such tick. It halves the time in between
// at each step, so years take some forty steps.
func (next NextFunc) lastUntil(tick, end time.Time) time.Time {
	for end.Sub(tick) >= time.Millisecond {
		middle := tick.Add(end.Sub(tick) / 2)
		if later := next(middle); later.After(middle) && !later.After(end) {
			tick = later
		} else {
			end = middle
		}
	}
	return tick
}

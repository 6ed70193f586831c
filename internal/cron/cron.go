// Package cron reads a schedule's cron expression and time zone, finds its ticks, and says it in words. The
// generator and the runtime both use it, so they accept the same schedules.
//
// The library github.com/netresearch/go-cron parses the fields. The ticks are found here, because they are
// keys, and so must not move with a new version of a library that has its own rules for daylight saving time.
package cron

import (
	"errors"
	"fmt"
	"time"
)

// A Schedule is a cron expression in a time zone. It is safe for concurrent use.
type Schedule struct {
	minutes, hours, months set
	// A day matches if it is in either of these. A field that does not restrict the days has the empty set,
	// and if neither does, monthDays has every day.
	monthDays, weekdays set

	zone *time.Location
}

// An Error says why a schedule is refused.
type Error struct {
	// InTimeZone is true if the time zone is wrong, and false if the expression is.
	InTimeZone bool
	// Reason is the text of the error without the expression or the zone, for a caller that shows their place.
	Reason string

	value string
}

// Error names the expression or the zone, and gives the reason.
func (e *Error) Error() string {
	if e.InTimeZone {
		return fmt.Sprintf("time zone %q: %s", e.value, e.Reason)
	}
	return fmt.Sprintf("cron expression %q: %s", e.value, e.Reason)
}

// Parse returns the schedule of an expression with five fields, or of a name such as @daily. The time zone is
// an IANA name, or empty for UTC. Parse refuses a schedule that never fires. Its error is an [*Error].
func Parse(expression, timeZone string) (*Schedule, error) {
	s, err := parseExpression(expression)
	if err == nil && s.nextLocal(time.Unix(0, 0).UTC()).IsZero() {
		err = errors.New("it never fires, because none of its months has such a day")
	}
	if err != nil {
		return nil, &Error{Reason: err.Error(), value: expression}
	}

	s.zone, err = loadZone(timeZone)
	if err != nil {
		return nil, &Error{InTimeZone: true, Reason: err.Error(), value: timeZone}
	}
	return s, nil
}

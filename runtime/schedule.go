package runtime

import "time"

// A Schedule says when a queue gets a message without a sender. Generated code uses the one in package
// runtime/cron, which is apart so that only a program with a schedule holds a cron parser and time zones.
type Schedule interface {
	// Timetable returns the schedule's ticks. If it returns an error, the consumer does not start.
	Timetable() (Timetable, error)
}

// A Timetable is a [Schedule] that has been checked.
type Timetable struct {
	// Next returns the first tick that is later than the given time, or zero if there is none. Ticks are whole
	// milliseconds, and must be the same in every process.
	Next func(after time.Time) time.Time
	// Field is the name, in JSON, of the message's field that holds the tick.
	Field string
	// Description says the schedule in words, for logs and for the status.
	Description string
}

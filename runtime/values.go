package runtime

import "time"

// A Decimal is an exact number, such as "12.50" or "-3". It has no exponent and no leading zeros,
// and is a string on the wire so that no reader rounds it.
type Decimal string

// A Date is a day without a time or a zone, such as "2026-01-31".
type Date string

// DateOf returns the day of t, in t's own zone.
func DateOf(t time.Time) Date { return Date(t.Format(time.DateOnly)) }

// Time returns the start of the day in loc. It cannot fail for a date from a decoded message.
func (d Date) Time(loc *time.Location) (time.Time, error) {
	return time.ParseInLocation(time.DateOnly, string(d), loc)
}

package wire

import (
	"strings"
	"time"
)

// Date returns the type date.
func Date[T ~string]() Type[T] { return date[T]{} }

type date[T ~string] struct{}

func (date[T]) Code(c *Codec, v *T) {
	const what = `a date, such as "2026-01-31"`
	codeText(c, v, what, nil)
	if c.checksRules() && !isDate(string(*v)) {
		c.fail("must be %s", what)
	}
}

func isDate(s string) bool {
	_, err := time.Parse(time.DateOnly, s)
	return err == nil && matchesLayout(s, "9999-99-99")
}

// Timestamp returns the type timestamp: RFC 3339, to the nanosecond.
func Timestamp() Type[time.Time] { return timestamp{} }

type timestamp struct{}

func (timestamp) Code(c *Codec, v *time.Time) {
	const what = `an RFC 3339 timestamp, such as "2026-01-31T09:30:00Z"`
	var text string
	if c.mode != decoding {
		text = formatTimestamp(*v, c.mode)
	}
	codeText(c, &text, what, nil)
	if !c.checksRules() {
		return
	}

	// A time that is being written is parsed too, as RFC 3339 cannot hold every time, such as the year 10000.
	parsed, ok := parseTimestamp(text)
	if !ok {
		c.fail("must be %s", what)
		return
	}
	if c.mode == decoding {
		*v = parsed
	}
}

// formatTimestamp keeps the zone of t in a body, and uses UTC in a key or a fingerprint. It also uses
// UTC if the zone's offset has seconds, which RFC 3339 cannot write.
func formatTimestamp(t time.Time, m mode) string {
	_, offset := t.Zone()
	if m != encoding || offset%60 != 0 {
		t = t.UTC()
	}
	return t.Format(time.RFC3339Nano)
}

// parseTimestamp is stricter than time.Parse. It refuses an hour of one digit, a comma before the fraction,
// an offset of 24 hours, and digits past the nanosecond, which time.Parse would drop.
func parseTimestamp(s string) (time.Time, bool) {
	const dateAndTime = "9999-99-99T99:99:99"
	s = strings.ToUpper(s)
	if len(s) <= len(dateAndTime) || !matchesLayout(s[:len(dateAndTime)], dateAndTime) {
		return time.Time{}, false
	}

	zone := s[len(dateAndTime):]
	fraction := "" // without the zeros at its end
	if rest, ok := strings.CutPrefix(zone, "."); ok {
		zone = strings.TrimLeft(rest, "0123456789")
		fraction = strings.TrimRight(rest[:len(rest)-len(zone)], "0")
	}

	t, err := time.ParseInLocation(time.RFC3339, s, time.UTC)
	return t, err == nil && len(fraction) <= 9 && isZone(zone)
}

// isZone reports whether s is "Z", or an offset such as "+01:00" of less than 24 hours.
func isZone(s string) bool {
	if s == "Z" {
		return true
	}
	isOffset := matchesLayout(s, "+99:99") || matchesLayout(s, "-99:99")
	return isOffset && s[1:3] < "24" && s[4:] < "60"
}

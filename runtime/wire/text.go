package wire

import (
	"encoding/base64"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// codeText moves a value that is a JSON string, and returns it. If canonical is not nil, it gives
// the value's form in a key or a fingerprint.
func codeText[T ~string](c *Codec, v *T, what string, canonical func(string) string) T {
	switch {
	case c.mode == decoding:
		if t, ok := c.expect('"', what); ok {
			*v = T(t.text)
		}
	case c.mode != encoding && canonical != nil:
		c.writeText(canonical(string(*v)))
	default:
		if c.fill != "" && *v == "" {
			*v = T(c.fill)
		}
		c.writeText(string(*v))
	}
	if c.checking() && !utf8.ValidString(string(*v)) {
		c.fail("is not valid Unicode")
	}
	return *v
}

// A StringType is the type string.
type StringType struct {
	pattern string
	length
}

// String returns the type string.
func String() StringType { return StringType{} }

// MinLength sets the least number of Unicode code points.
func (t StringType) MinLength(n int) StringType { t.min = n; return t }

// MaxLength sets the greatest number of Unicode code points.
func (t StringType) MaxLength(n int) StringType { t.max, t.capped = n, true; return t }

// Pattern sets a regular expression that must match somewhere in the value. It must compile.
func (t StringType) Pattern(expr string) StringType { t.pattern = expr; return t }

// Code implements [Type].
func (t StringType) Code(c *Codec, v *string) {
	codeText(c, v, "a string", nil)
	if t.min > 0 || t.capped && len(*v) > t.max { // a character is at least a byte
		t.check(c, utf8.RuneCountInString(*v), "character")
	}
	if t.pattern != "" && c.checking() && !compiled(t.pattern).MatchString(*v) {
		c.fail("must match the pattern %s", quote(t.pattern))
	}
}

// patterns holds each pattern from its first use, so that a large spec does not slow a program's start.
var patterns sync.Map

func compiled(expr string) *regexp.Regexp {
	re, ok := patterns.Load(expr)
	if !ok {
		re, _ = patterns.LoadOrStore(expr, regexp.MustCompile(expr))
	}
	return re.(*regexp.Regexp)
}

// Enum returns the type of a closed enum, whose values are those that known accepts.
func Enum[T ~string](known func(T) bool) Type[T] { return enum[T](known) }

// OpenEnum returns the type of an enum that takes any value.
func OpenEnum[T ~string]() Type[T] { return enum[T](nil) }

type enum[T ~string] func(T) bool

func (known enum[T]) Code(c *Codec, v *T) {
	codeText(c, v, "a string", nil)
	if known != nil && c.checking() && c.unknown == nil && !known(*v) {
		c.unknown = c.newError("unknown value %s", quote(string(*v)))
		c.unknown.kind = ErrUnknownValue
	}
}

// UUID returns the type uuid, in either case.
func UUID() Type[string] { return uuid{} }

type uuid struct{}

const uuidShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"

func (uuid) Code(c *Codec, v *string) {
	const what = `a UUID, such as "123e4567-e89b-12d3-a456-426614174000"`
	codeText(c, v, what, strings.ToLower)
	if c.checking() && !hasShape(*v, uuidShape) {
		c.fail("must be %s", what)
	}
}

// hasShape reports whether s is shape, with a digit for each 9 and a hex digit for each x.
func hasShape(s, shape string) bool {
	if len(s) != len(shape) {
		return false
	}
	for i := range len(s) {
		ok := s[i] == shape[i]
		switch digit := '0' <= s[i] && s[i] <= '9'; shape[i] {
		case '9':
			ok = digit
		case 'x':
			ok = digit || 'a' <= s[i] && s[i] <= 'f' || 'A' <= s[i] && s[i] <= 'F'
		}
		if !ok {
			return false
		}
	}
	return true
}

// Date returns the type date.
func Date[T ~string]() Type[T] { return date[T]{} }

type date[T ~string] struct{}

func (date[T]) Code(c *Codec, v *T) {
	const what = `a date, such as "2026-01-31"`
	if s := string(codeText(c, v, what, nil)); c.checking() {
		if _, err := time.Parse(time.DateOnly, s); err != nil || !hasShape(s, "9999-99-99") {
			c.fail("must be %s", what)
		}
	}
}

// Timestamp returns the type timestamp: RFC 3339, to the nanosecond.
func Timestamp() Type[time.Time] { return timestamp{} }

type timestamp struct{}

func (timestamp) Code(c *Codec, v *time.Time) {
	const what = `an RFC 3339 timestamp, such as "2026-01-31T09:30:00Z"`
	var s string
	if c.mode != decoding {
		t := *v
		if _, offset := t.Zone(); c.mode != encoding || offset%60 != 0 { // RFC 3339 has no seconds in an offset
			t = t.UTC()
		}
		s = t.Format(time.RFC3339Nano)
	}
	if codeText(c, &s, what, nil); c.checking() {
		t, ok := parseTimestamp(s)
		if !ok {
			c.fail("must be %s", what)
		} else if c.mode == decoding {
			*v = t
		}
	}
}

// parseTimestamp is time.Parse without its liberties: an hour of one digit, a comma, an offset of
// 24 hours, and digits past the nanosecond, which it would drop.
func parseTimestamp(s string) (time.Time, bool) {
	const clock = "9999-99-99T99:99:99"
	s = strings.ToUpper(s)
	if len(s) <= len(clock) || !hasShape(s[:len(clock)], clock) {
		return time.Time{}, false
	}
	zone, fraction := s[len(clock):], ""
	if digits, ok := strings.CutPrefix(zone, "."); ok {
		zone = strings.TrimLeft(digits, "0123456789")
		fraction = strings.TrimRight(digits[:len(digits)-len(zone)], "0")
	}
	offset := (hasShape(zone, "+99:99") || hasShape(zone, "-99:99")) && zone[1:3] < "24" && zone[4:] < "60"
	t, err := time.ParseInLocation(time.RFC3339, s, time.UTC)
	return t, err == nil && len(fraction) <= 9 && (zone == "Z" || offset)
}

// Bytes returns the type bytes, which is standard base64 on the wire.
func Bytes() Container[[]byte] { return Container[[]byte]{unit: "byte", code: codeBytes} }

func codeBytes(c *Codec, v *[]byte) int {
	const what = "a string of padded base64"
	var s string
	if c.mode != decoding {
		c.writeText(base64.StdEncoding.EncodeToString(*v))
	} else if codeText(c, &s, what, nil); c.err == nil {
		var err error
		if *v, err = base64.StdEncoding.DecodeString(s); err != nil || strings.ContainsAny(s, "\r\n") {
			c.fail("must be %s", what)
		}
	}
	return len(*v)
}

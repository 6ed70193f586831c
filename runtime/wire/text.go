package wire

import (
	"encoding/base64"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"
)

// codeText reads or writes a value that is a JSON string. A value of another kind fails with
// "must be <what>". If canonical is not nil, it gives the value's form in a key or a fingerprint.
func codeText[T ~string](c *Codec, v *T, what string, canonical func(string) string) {
	switch {
	case c.mode == decoding:
		if t, ok := c.expect(kindString, what); ok {
			*v = T(t.text)
		}
	case c.mode != encoding && canonical != nil:
		c.writeText(canonical(string(*v)))
	default:
		if c.defaultTag != "" && *v == "" {
			*v = T(c.defaultTag)
		}
		c.writeText(string(*v))
	}

	if c.checksRules() && !utf8.ValidString(string(*v)) {
		c.fail("is not valid Unicode")
	}
}

// A StringType is the type string.
type StringType struct {
	pattern string
	length  lengthRules
}

// String returns the type string.
func String() StringType { return StringType{} }

// MinLength sets the least number of Unicode code points.
func (t StringType) MinLength(n int) StringType {
	t.length.min = n
	return t
}

// MaxLength sets the greatest number of Unicode code points.
func (t StringType) MaxLength(n int) StringType {
	t.length.max = n
	t.length.hasMax = true
	return t
}

// Pattern sets a regular expression that must match somewhere in the value. It must compile.
func (t StringType) Pattern(expr string) StringType {
	t.pattern = expr
	return t
}

// Code implements [Type].
func (t StringType) Code(c *Codec, v *string) {
	codeText(c, v, "a string", nil)

	// A string has no more characters than bytes, so most strings need not be counted.
	mayBeTooLong := t.length.hasMax && len(*v) > t.length.max
	if t.length.min > 0 || mayBeTooLong {
		t.length.check(c, utf8.RuneCountInString(*v), "character")
	}
	if t.pattern != "" && c.checksRules() && !compilePattern(t.pattern).MatchString(*v) {
		c.fail("must match the pattern %s", quote(t.pattern))
	}
}

// patterns caches compiled patterns by their text. Each is compiled at its first use, so that a large
// spec does not slow the start of a program.
var patterns sync.Map

func compilePattern(expr string) *regexp.Regexp {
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

// An enum reports whether a value is known. It is nil for an open enum.
type enum[T ~string] func(T) bool

func (known enum[T]) Code(c *Codec, v *T) {
	codeText(c, v, "a string", nil)
	if known != nil && c.checksRules() && c.unknownEnum == nil && !known(*v) {
		c.unknownEnum = c.newError("unknown value %s", quote(string(*v)))
		c.unknownEnum.kind = ErrUnknownValue
	}
}

// UUID returns the type uuid, which may be written in upper or lower case.
func UUID() Type[string] { return uuid{} }

type uuid struct{}

const uuidLayout = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"

func (uuid) Code(c *Codec, v *string) {
	const what = `a UUID, such as "123e4567-e89b-12d3-a456-426614174000"`
	codeText(c, v, what, strings.ToLower)
	if c.checksRules() && !matchesLayout(*v, uuidLayout) {
		c.fail("must be %s", what)
	}
}

// matchesLayout reports whether s equals layout, in which 9 stands for any digit and x for any hex digit.
func matchesLayout(s, layout string) bool {
	if len(s) != len(layout) {
		return false
	}
	for i := range len(s) {
		var ok bool
		switch layout[i] {
		case '9':
			ok = isDigit(s[i])
		case 'x':
			ok = isHexDigit(s[i])
		default:
			ok = s[i] == layout[i]
		}
		if !ok {
			return false
		}
	}
	return true
}

func isHexDigit(b byte) bool { return isDigit(b) || 'a' <= b && b <= 'f' || 'A' <= b && b <= 'F' }

// Bytes returns the type bytes, which is written as standard base64.
func Bytes() Container[[]byte] { return Container[[]byte]{unit: "byte", code: codeBytes} }

func codeBytes(c *Codec, v *[]byte) int {
	if c.mode != decoding {
		c.writeText(base64.StdEncoding.EncodeToString(*v))
		return len(*v)
	}

	const what = "a string of padded base64"
	var text string
	codeText(c, &text, what, nil)
	if c.err != nil {
		return len(*v)
	}

	var err error
	*v, err = base64.StdEncoding.DecodeString(text)
	if err != nil || strings.ContainsAny(text, "\r\n") { // DecodeString skips line breaks.
		c.fail("must be %s", what)
	}
	return len(*v)
}

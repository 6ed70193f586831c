package spec

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// This file says what the rules of a field (min, max, min_length, max_length and pattern) mean.

// Accepts reports whether a string or enum field can have a value.
func (f *Field) Accepts(value string) bool {
	if enum := f.Type.Named; enum != nil {
		return enum.Accepts(value)
	}
	length := utf8.RuneCountInString(value)
	if f.MinLength != nil && length < *f.MinLength || f.MaxLength != nil && length > *f.MaxLength {
		return false
	}
	matches, err := regexp.MatchString(f.Pattern, value)
	return matches || err != nil // An invalid pattern has a finding of its own.
}

// Bounds returns the least and the greatest value of a field: its own min and max, or else those of
// its integer type. A side without a bound is empty.
func (f *Field) Bounds() (least, greatest string) {
	least, greatest = f.Type.Kind.Range()
	return cmp.Or(f.Min, least), cmp.Or(f.Max, greatest)
}

// Lengths returns the field's min_length and max_length as text. One that is not set is empty.
func (f *Field) Lengths() (least, greatest string) {
	if f.MinLength != nil {
		least = strconv.Itoa(*f.MinLength)
	}
	if f.MaxLength != nil {
		greatest = strconv.Itoa(*f.MaxLength)
	}
	return least, greatest
}

// DescribeRules returns the field's rules as a sentence for its documentation, or "" if it has none.
func (f *Field) DescribeRules() string {
	var parts []string
	if f.Type.Kind == UUID {
		parts = append(parts, "a UUID")
	}
	if bounds := describeBounds(f.Min, f.Max); bounds != "" {
		parts = append(parts, bounds)
	}
	if lengths := describeBounds(f.Lengths()); lengths != "" {
		parts = append(parts, "of length "+lengths)
	}
	if f.Pattern != "" {
		parts = append(parts, "a match for "+f.Pattern)
	}
	if parts == nil {
		return ""
	}
	return "Must be " + strings.Join(parts, ", and ") + "."
}

func describeBounds(least, greatest string) string {
	switch {
	case least != "" && greatest != "":
		return "from " + least + " to " + greatest
	case least != "":
		return "at least " + least
	case greatest != "":
		return "at most " + greatest
	}
	return ""
}

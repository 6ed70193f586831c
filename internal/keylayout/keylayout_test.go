package keylayout

import (
	"slices"
	"strings"
	"testing"
)

func TestFormatAgreesWithTheLiteralsOfAKey(t *testing.T) {
	for want, layout := range map[string]Layout{
		"q:{}":             {Queue: "q", Values: 1},
		"q/a%20%7B%7D:{}":  {Queue: "q", Tagged: true, Tag: "a {}", Values: 1},
		"q/paid:{}:{}":     {Queue: "q", Tagged: true, Tag: "paid", Values: 2},
		"v1/q:{}":          {Queue: "q", Values: 1, Custom: "v1/{$queue}:{}"},
		"{}/{}@q":          {Queue: "q", Values: 2, Custom: "{}/{}@{$queue}"},
		"order-{}/{}-paid": {Queue: "q", Tagged: true, Tag: "paid", Values: 2, Custom: "order-{}/{}-paid"},
	} {
		if got := layout.Format(); got != want {
			t.Errorf("got the format %q, want %q", got, want)
		}
		var appended []string
		for i := range layout.Values + 1 {
			appended = append(appended, string(layout.AppendLiteral(nil, i)))
		}
		if !slices.Equal(appended, layout.Literals()) {
			t.Errorf("%s: a key has the literals %q, and the format %q", want, appended, layout.Literals())
		}
	}
}

func TestValueCharsAreWhatEscapingWrites(t *testing.T) {
	var escaped []byte
	for b := range 256 {
		escaped = AppendEscaped(escaped, []byte{byte(b)})
	}
	for b := range 256 {
		written := slices.Contains(escaped, byte(b))
		listed := strings.IndexByte(ValueChars, byte(b)) >= 0
		if written != listed {
			t.Errorf("%q: written is %v, and listed is %v", byte(b), written, listed)
		}
	}
}

package duration

import (
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0s":          0,
		"500ms":       500 * time.Millisecond,
		"0.001s":      time.Millisecond,
		"1.5h":        90 * time.Minute,
		"1h30m":       90 * time.Minute,
		"30m1h":       90 * time.Minute,
		"010s":        10 * time.Second,
		"4d":          96 * time.Hour,
		"9999d99999h": 9999*Day + 99999*time.Hour,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{"", "30", "s", "-1s", "1 s", "1s\n", ".5s", "1w", "1us", "0.5ms", "106752d"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("Parse(%q) = %v; want an error", text, got)
		}
	}
}

func TestFormat(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second:            "0s",
		0:                       "0s",
		time.Microsecond:        "0s",
		1500 * time.Millisecond: "1s500ms",
		Day:                     "24h",
		47 * time.Hour:          "47h",
		2*Day + time.Minute:     "2d1m",
	} {
		if got := Format(d); got != want {
			t.Errorf("Format(%v) = %q; want %q", d, got, want)
		}
	}
}

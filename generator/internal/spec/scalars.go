package spec

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A number has no leading zero, which YAML would read as octal.
var (
	wholeNumber  = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.0+)?$`)
	number       = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?$`)
	durationText = regexp.MustCompile(`^((0|[1-9][0-9]*)(\.[0-9]+)?|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$`)
	durationPart = regexp.MustCompile(`([0-9.]+)([a-z]*)`)
	rateText     = regexp.MustCompile(`^([1-9][0-9]{0,8}) ?/ ?([1-9][0-9]*)?(ms|s|m|h|d)$`)
)

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

// A numeral is a number kept as text until the field's type is known.
type numeral string

func (v *numeral) bind(l *loader, n *node, subject string) bool {
	if len(n.text) > 400 || !number.MatchString(n.text) {
		return l.mismatch(n, subject, "a number in decimal notation")
	}
	*v = numeral(n.text)
	return true
}

func (v numeral) rat() *big.Rat {
	r, _ := new(big.Rat).SetString(string(v)) // bind has checked it
	return r
}

const (
	day         = 24 * time.Hour
	maxDuration = 3650 * day
)

var units = map[string]time.Duration{"ms": time.Millisecond, "": time.Second, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": day}

type duration time.Duration

func (d *duration) bind(l *loader, n *node, subject string) bool {
	if len(n.text) > 100 || !durationText.MatchString(n.text) {
		return l.mismatch(n, subject, "a duration such as 500ms, 30s, 1h30m or 4d, or a number of seconds")
	}
	value, ok := parseDuration(n.text)
	if !ok {
		return l.mismatch(n, subject, "a whole number of milliseconds, and at most "+FormatDuration(maxDuration))
	}
	*d = duration(value)
	return true
}

// parseDuration reads text that matches durationText, without rounding.
func parseDuration(text string) (time.Duration, bool) {
	ms := new(big.Rat)
	for _, part := range durationPart.FindAllStringSubmatch(text, -1) {
		amount := numeral(part[1]).rat()
		ms.Add(ms, amount.Mul(amount, big.NewRat(units[part[2]].Milliseconds(), 1)))
	}
	if !ms.IsInt() || ms.Cmp(big.NewRat(maxDuration.Milliseconds(), 1)) > 0 {
		return 0, false
	}
	return time.Duration(ms.Num().Int64()) * time.Millisecond, true
}

// FormatDuration writes d as a spec would, to the millisecond.
func FormatDuration(d time.Duration) string {
	var b strings.Builder
	for _, unit := range []string{"d", "h", "m", "s", "ms"} {
		if n := d / units[unit]; n > 0 && (unit != "d" || n > 1) {
			fmt.Fprintf(&b, "%d%s", int64(n), unit)
			d %= units[unit]
		}
	}
	if b.Len() == 0 {
		return "0s"
	}
	return b.String()
}

// A rate is the least time between two events.
type rate time.Duration

func (r *rate) bind(l *loader, n *node, subject string) bool {
	if parts := rateText.FindStringSubmatch(n.text); parts != nil && len(n.text) <= 100 {
		count, _ := strconv.ParseInt(parts[1], 10, 64) // at most nine digits
		if parts[2] == "" {
			parts[2] = "1"
		}
		if period, ok := parseDuration(parts[2] + parts[3]); ok {
			*r = rate((int64(period) + count - 1) / count)
			return true
		}
	}
	return l.mismatch(n, subject, "a rate such as 2/s, 100/m or 5/10s")
}

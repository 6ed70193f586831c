package spec

import (
	"math/big"
	"regexp"
	"strconv"
	"time"

	"github.com/qgen-go/qgen/internal/duration"
)

// A number has no leading zero, which YAML would read as octal.
var (
	wholeNumber  = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.0+)?$`)
	number       = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?$`)
	durationText = regexp.MustCompile(`^((0|[1-9][0-9]*)(\.[0-9]+)?|` + duration.Pattern + `)$`)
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

const maxDuration = 3650 * duration.Day

// A period is a duration in a spec, where a number without a unit is in seconds.
type period time.Duration

func (p *period) bind(l *loader, n *node, subject string) bool {
	if len(n.text) > 100 || !durationText.MatchString(n.text) {
		return l.mismatch(n, subject, "a duration such as 500ms, 30s, 1h30m or 4d, or a number of seconds")
	}
	text := n.text
	if number.MatchString(text) {
		text += "s"
	}
	value, err := duration.Parse(text)
	if err != nil || value > maxDuration {
		return l.mismatch(n, subject, "a whole number of milliseconds, and at most "+duration.Format(maxDuration))
	}
	*p = period(value)
	return true
}

// A rate is the least time between two events.
type rate time.Duration

func (r *rate) bind(l *loader, n *node, subject string) bool {
	if parts := rateText.FindStringSubmatch(n.text); parts != nil && len(n.text) <= 100 {
		count, _ := strconv.ParseInt(parts[1], 10, 64) // at most nine digits
		if parts[2] == "" {
			parts[2] = "1"
		}
		if per, err := duration.Parse(parts[2] + parts[3]); err == nil && per <= maxDuration {
			*r = rate((int64(per) + count - 1) / count)
			return true
		}
	}
	return l.mismatch(n, subject, "a rate such as 2/s, 100/m or 5/10s")
}

package spec

import (
	"cmp"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/qgen-go/qgen/generator/internal/yamltree"
	"github.com/qgen-go/qgen/internal/duration"
)

// A number has no leading zero, because YAML would read that as octal.
var (
	wholeNumber  = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.0+)?$`)
	number       = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?$`)
	durationText = regexp.MustCompile(`^((0|[1-9][0-9]*)(\.[0-9]+)?|` + duration.Pattern + `)$`)
	rateText     = regexp.MustCompile(`^([1-9][0-9]{0,8}) ?/ ?([1-9][0-9]*)?(ms|s|m|h|d)$`)
)

// These limits, in bytes, keep arithmetic on a user's digits cheap.
const (
	maxNumberText = 400
	// maxPlainNumberText is for a number without an exponent. It fits each number with one when that is
	// written out, as it is in the model and in exports.
	maxPlainNumberText = maxNumberText + 1000
	maxDurationText    = 100
)

const maxDuration = 3650 * duration.Day

// A numeral is a number that is kept as text until the type of its field is known.
type numeral string

func (v *numeral) bind(l *loader, n *yamltree.Node, subject string) bool {
	limit := maxPlainNumberText
	if strings.ContainsAny(n.Text(), "eE") {
		limit = maxNumberText
	}
	if len(n.Text()) > limit || !number.MatchString(n.Text()) {
		return l.mismatch(n, subject, "a number in decimal notation")
	}
	*v = numeral(n.Text())
	return true
}

func (v numeral) rat() *big.Rat {
	r, _ := new(big.Rat).SetString(string(v)) // bind has checked the syntax.
	return r
}

// A period is a duration in a spec, where a number without a unit is in seconds.
type period time.Duration

func (p *period) bind(l *loader, n *yamltree.Node, subject string) bool {
	text := n.Text()
	if len(text) > maxDurationText || !durationText.MatchString(text) {
		return l.mismatch(n, subject, "a duration such as 500ms, 30s, 1h30m or 4d, or a number of seconds")
	}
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

// A rate is written as events per time, such as 5/10s. It is kept as the least time between two events.
type rate time.Duration

func (r *rate) bind(l *loader, n *yamltree.Node, subject string) bool {
	interval, ok := parseRate(n.Text())
	if !ok {
		return l.mismatch(n, subject, "a rate such as 2/s, 100/m or 5/10s")
	}
	*r = rate(interval)
	return true
}

// parseRate rounds the interval up, so that the rate is never exceeded.
func parseRate(text string) (interval time.Duration, ok bool) {
	match := rateText.FindStringSubmatch(text)
	if match == nil || len(text) > maxDurationText {
		return 0, false
	}
	events, _ := strconv.ParseInt(match[1], 10, 64) // The pattern allows at most nine digits.
	window, err := duration.Parse(cmp.Or(match[2], "1") + match[3])
	if err != nil || window > maxDuration {
		return 0, false
	}
	return time.Duration((int64(window) + events - 1) / events), true
}

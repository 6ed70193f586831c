package queuetest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// The outcomes of a delivery. With each of them except Retry, Snoozed, Throttled and HandedBack, the message is acked.
const (
	Done       = driver.OutcomeDone
	Duplicate  = driver.OutcomeDuplicate
	Stale      = driver.OutcomeStale
	Retry      = driver.OutcomeRetry
	Snoozed    = driver.OutcomeSnoozed
	Throttled  = driver.OutcomeThrottled
	DeadLetter = driver.OutcomeDeadLetter
	Dropped    = driver.OutcomeDropped
	HandedBack = driver.OutcomeHandedBack
)

// A Result is how one delivery ended: its Outcome, Key, Err, the Delay of a retry, a snooze or a throttle, and
// the Reason for a dead letter.
type Result struct {
	driver.Result
	Queue   string
	Attempt int           // the broker's count of deliveries, from 1
	At      time.Duration // the time of the delivery on the test's clock, which starts at zero
}

// Acked reports whether the message has left its queue.
func (r Result) Acked() bool {
	return !slices.Contains([]driver.Outcome{Retry, Snoozed, Throttled, HandedBack}, r.Outcome)
}

// String returns "done", "duplicate", "stale", "retry in 30s", "snoozed for 1m0s", "throttled for 10s",
// "dead letter (invalid)", "dropped" or "handed back".
func (r Result) String() string {
	text := strings.ReplaceAll(string(r.Outcome), "_", " ")
	switch r.Outcome {
	case Retry:
		return fmt.Sprintf("%s in %v", text, r.Delay)
	case Snoozed, Throttled:
		return fmt.Sprintf("%s for %v", text, r.Delay)
	case DeadLetter:
		return fmt.Sprintf("%s (%s)", text, r.Reason)
	}
	return text
}

// Results are deliveries in the order in which they began.
type Results []Result

// String returns the results as in "retry in 30s, done, duplicate", for a test to compare.
func (rs Results) String() string {
	texts := make([]string, len(rs))
	for i, r := range rs {
		texts[i] = r.String()
	}
	return strings.Join(texts, ", ")
}

package cflimits_test

import (
	"testing"
	"time"

	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/runtime/driver"
)

// The cases follow the table under "Deliveries and the dead letter queue" in docs/cloudflare.md.
func TestWhichMessagesAreReplacedByACopy(t *testing.T) {
	const (
		ack      = driver.Ack
		retry    = driver.Retry
		handBack = driver.HandBack
		old      = 23 * time.Hour // A Worker counts on a retention of 24 hours.
	)
	now := time.Now()
	for name, tc := range map[string]struct {
		action       driver.Action
		delay, age   time.Duration
		attempt      int
		dead, byID   bool
		noAttemptLog bool
		want         bool
	}{
		"acked":  {action: ack, attempt: 9, dead: true},
		"failed": {action: retry, attempt: 9, age: old},

		"handed back":                   {action: handBack, attempt: 2, want: true},
		"handed back, with the key $id": {action: handBack, attempt: 1, byID: true},

		"waits at its first delivery": {action: handBack, delay: time.Minute, attempt: 1, want: true},
		"waits at a later delivery":   {action: handBack, delay: time.Minute, attempt: 2},
		"waits, and expires soon":     {action: handBack, delay: time.Minute, attempt: 2, age: old, want: true},
		"waits, without an attempt log": {
			action: handBack, delay: time.Minute, attempt: 2, noAttemptLog: true, want: true,
		},

		"failed in the dead letter queue": {action: retry, attempt: 3, dead: true},
		"failed there a fourth time":      {action: retry, attempt: 4, dead: true, want: true},
		"failed there, and expires soon":  {action: retry, attempt: 1, dead: true, age: old, want: true},
	} {
		consumer := driver.Consumer{Queue: driver.Queue{KeyedByID: tc.byID}}
		policy := cflimits.WorkerPolicy(consumer, !tc.noAttemptLog)
		msg := &driver.Message{Attempt: tc.attempt, Dead: tc.dead, Timestamp: now.Add(-tc.age)}
		got := policy.WantsCopy(driver.Settlement{Message: msg, Action: tc.action, Delay: tc.delay}, now)
		if got != tc.want {
			t.Errorf("%s: WantsCopy is %v", name, got)
		}
	}
}

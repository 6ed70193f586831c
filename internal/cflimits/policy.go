package cflimits

import (
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

const (
	// DefaultRetention is that of a spec which sets none, and of a queue on Workers Paid.
	DefaultRetention = 4 * 24 * time.Hour
	// FreeRetention is the longest that the Free plan allows.
	FreeRetention = 24 * time.Hour
	// DeadRetries is how many retries qgen gives a dead letter queue. Cloudflare allows no more.
	DeadRetries = 100
	// FewestDeadRetries is how many it needs, for a message that crashes its process to become a dead
	// letter. It is also Cloudflare's default.
	FewestDeadRetries = 3
)

// DeadPause returns the delay with which the retries of a dead letter queue fit its retention.
func DeadPause(retention time.Duration) time.Duration {
	return min(retention/DeadRetries, time.Hour).Truncate(time.Second)
}

// A Policy says how a message that is not acked goes back to Cloudflare.
//
// Cloudflare counts each delivery. After the last it moves the message to the dead letter queue, and
// after the last from there it deletes it. A copy has none counted, and starts its retention again.
// So a message is sent to its queue again, and then acked, if it is handed back, or if the dead
// letter queue might delete it. A message whose key is its id is never copied, as a copy has a new id.
type Policy struct {
	Consumer      driver.Consumer
	Retention     time.Duration // of the queue
	DeadRetention time.Duration // of its dead letter queue
	DeadRetries   int           // of its dead letter queue
	DeadPause     time.Duration // the shortest delay there, once a tenth of the retries is spent
	// KeepHistory keeps a message that must wait in its place if it has been delivered before. Its
	// failures are recorded under its id. If it had to wait after each, as under a slow rate_limit,
	// copies of it would never run out of attempts. This needs a store with a [driver.AttemptLog].
	KeepHistory bool
}

// RetryDelay returns the delay for a message that is retried in its place.
func (p Policy) RetryDelay(s driver.Settlement) time.Duration {
	delay := s.Delay
	if s.Action == driver.HandBack { // Coming early does no harm, as it can be handed back again.
		delay = min(delay, p.retentionOf(s.Message)/2)
	}
	if s.Message.Dead && s.Message.Attempt > p.DeadRetries/10 {
		return max(delay, p.DeadPause)
	}
	return delay
}

func (p Policy) retentionOf(m *driver.Message) time.Duration {
	if m.Dead {
		return p.DeadRetention
	}
	return p.Retention
}

// WantsCopy reports whether a message should be sent again, and not be retried in its place.
func (p Policy) WantsCopy(s driver.Settlement, now time.Time) bool {
	m := s.Message
	expiresSoon := now.Sub(m.Timestamp)+p.RetryDelay(s) > p.retentionOf(m)*9/10
	switch {
	case s.Action == driver.Ack || p.Consumer.Queue.KeyedByID:
		return false
	case m.Dead && (expiresSoon || m.Attempt > FewestDeadRetries || m.Attempt >= p.DeadRetries):
		return true
	case s.Action == driver.Retry:
		return false
	}
	hasHistory := m.Dead || m.Attempt > 1
	return !p.KeepHistory || !hasHistory || s.Delay == 0 || expiresSoon
}

// Resend sends a copy of each message that needs one and passes check, and returns the messages whose
// copies are confirmed. The caller acks those, and retries the others after their [Policy.RetryDelay].
// It stops at the first error of send, which gets batches that are within Cloudflare's limits.
func (p Policy) Resend(
	settlements []driver.Settlement, now time.Time, check, send func([]driver.Outgoing) error,
) []*driver.Message {
	var originals []*driver.Message
	var copies []driver.Outgoing
	for _, s := range settlements {
		out := driver.Outgoing{Body: s.Message.Body, Delay: min(s.Delay, p.Retention/2)}
		if p.WantsCopy(s, now) && check([]driver.Outgoing{out}) == nil {
			originals, copies = append(originals, s.Message), append(copies, out)
		}
	}
	confirmed := 0
	for part := range Split(copies) {
		if send(part) != nil {
			break
		}
		confirmed += len(part)
	}
	return originals[:confirmed]
}

package cflimits

import (
	"cmp"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// In this package, "Dead" in a name refers to Cloudflare's own dead letter queue, not to qgen's dead letter table.
const (
	// DefaultRetention is the retention of a spec that sets none, and of a new queue on Workers Paid.
	DefaultRetention = 4 * 24 * time.Hour
	// FreeRetention is the longest retention that the Free plan allows.
	FreeRetention = 24 * time.Hour
	// DeadRetries is how many retries qgen gives a dead letter queue. Cloudflare allows no more.
	DeadRetries = 100
	// FewestDeadRetries is how many retries a dead letter queue needs so that a message that crashes its process
	// becomes a dead letter, and is not deleted. It is also Cloudflare's default.
	FewestDeadRetries = 3
)

// DeadPause returns the delay between retries with which all those of a dead letter queue fit in its retention.
func DeadPause(retention time.Duration) time.Duration {
	return min(retention/DeadRetries, time.Hour).Truncate(time.Second)
}

// RequiredDeadRetries returns the lowest max_retries with which a dead letter queue loses no message.
// A queue whose key is the message id needs more, because its messages cannot be copied when their retries run low.
func RequiredDeadRetries(keyedByID bool) int {
	if keyedByID {
		return DeadRetries
	}
	return FewestDeadRetries
}

// A Policy is the hand-back policy on Cloudflare, for both the HTTP broker and the Worker. It decides whether a
// message that is not acked is retried in place, or is replaced by a copy.
//
// Cloudflare counts each delivery. After a message's last delivery, it moves the message to the dead letter queue, and
// after the last one from there, it deletes the message. A copy starts with no deliveries and a new retention. So a
// copy is sent to the queue, and the original acked, if the message is handed back or if the dead letter queue might
// delete it.
type Policy struct {
	Consumer      driver.Consumer
	Retention     time.Duration // of the queue
	DeadRetention time.Duration // of its dead letter queue
	DeadRetries   int           // the max_retries of its dead letter queue
	DeadPause     time.Duration // the shortest delay in the dead letter queue, once a tenth of its retries is spent

	// KeepHistory makes a message that must wait be retried in place if it has been delivered before. Its failures
	// are recorded under its id, and a copy has a new id. So a message that had to wait after each failure, as under a
	// slow rate_limit, would otherwise never run out of attempts. This needs a store with a [driver.AttemptLog].
	KeepHistory bool
}

// WorkerPolicy returns the policy for a consumer in a Worker. A Worker cannot read its queues' settings, so this
// assumes those that `qgen check --wrangler` asks for. It cannot see its plan either, so this counts on no more
// retention than the Free plan has.
func WorkerPolicy(c driver.Consumer, hasAttemptLog bool) Policy {
	specified := cmp.Or(c.Queue.Retention, DefaultRetention)
	certain := CertainRetention(c.Queue)
	return Policy{
		Consumer:      c,
		Retention:     certain,
		DeadRetention: certain,
		DeadRetries:   DeadRetries,
		DeadPause:     DeadPause(specified),
		KeepHistory:   hasAttemptLog,
	}
}

// WantsCopy reports whether a message should be replaced by a copy. The first case that fits decides.
func (p Policy) WantsCopy(s driver.Settlement, now time.Time) bool {
	m := s.Message
	ageAtNextDelivery := now.Sub(m.Timestamp) + p.RetryDelay(s)
	expiresSoon := ageAtNextDelivery > p.retentionOf(m)*9/10
	retriesRunLow := m.Attempt > FewestDeadRetries || m.Attempt >= p.DeadRetries
	deliveredBefore := m.Dead || m.Attempt > 1

	switch {
	case s.Action == driver.Ack:
		return false
	case p.Consumer.Queue.KeyedByID: // A copy would have a new id, and so a new key.
		return false
	case m.Dead && (expiresSoon || retriesRunLow): // The dead letter queue might delete the message.
		return true
	case s.Action == driver.Retry: // The attempt has failed, so the delivery should count.
		return false
	case p.KeepHistory && deliveredBefore && s.Delay != 0 && !expiresSoon:
		return false
	}
	return true // The message is handed back, so the delivery should not count.
}

// RetryDelay returns the delay for a message that is retried in place.
func (p Policy) RetryDelay(s driver.Settlement) time.Duration {
	delay := s.Delay
	if s.Action == driver.HandBack {
		// The message must come back before it expires. If that is too early, it is handed back again.
		delay = min(delay, p.retentionOf(s.Message)/2)
	}
	if s.Message.Dead && s.Message.Attempt > p.DeadRetries/10 {
		return max(delay, p.DeadPause)
	}
	return delay
}

// retentionOf returns the retention of the queue that m came from.
func (p Policy) retentionOf(m *driver.Message) time.Duration {
	if m.Dead {
		return p.DeadRetention
	}
	return p.Retention
}

// SendCopies sends a copy of each message that needs one and passes check, and returns the messages whose copies
// are confirmed. The caller acks those, and retries the others after their [Policy.RetryDelay].
//
// It calls send with batches that are within Cloudflare's limits, and stops at the first error. Send must keep to two
// rules that an ordinary send does not have. It must not use the content type json, which would round large numbers
// in a key. And it must pass the delay even if that is 0, because the message has already waited for the queue's own
// delivery delay.
func (p Policy) SendCopies(
	settlements []driver.Settlement, now time.Time, check, send func([]driver.Outgoing) error,
) []*driver.Message {
	var originals []*driver.Message
	var copies []driver.Outgoing
	for _, s := range settlements {
		out := driver.Outgoing{Body: s.Message.Body, Delay: min(s.Delay, p.Retention/2)}
		if p.WantsCopy(s, now) && check([]driver.Outgoing{out}) == nil {
			originals = append(originals, s.Message)
			copies = append(copies, out)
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

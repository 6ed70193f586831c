package cloudflare

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/runtime/driver"
)

// This file refuses settings under which Cloudflare could delete a message before qgen is done with it.

// checkedQueue returns the queue that c reads, or an error if it is missing or fails a check.
func (b *Broker) checkedQueue(c driver.Consumer, queues map[string]queueInfo) (queueInfo, error) {
	name := b.rename(c.Queue.Name)
	q, exists := queues[name]
	if !exists {
		return q, noSuchQueue(name)
	}
	// A retention that is too short can fail both of these checks, and one error about it is enough.
	retentionErr := cmp.Or(checkRetention(c, q), checkLease(c, q))
	return q, errors.Join(b.checkConsumer(c, q), retentionErr)
}

// deadLetterConsumer describes the reader of the dead letter queue of c. A message can have all its
// attempts there, so that queue needs the same retention.
func deadLetterConsumer(c driver.Consumer, retries int) driver.Consumer {
	c.Queue.Name = c.DeadLetterQueue
	c.DeadLetterQueue = ""
	c.MaxRetries = retries
	return c
}

// checkConsumer returns an error unless q has a pull consumer with the retries and the dead letter queue that c needs.
func (b *Broker) checkConsumer(c driver.Consumer, q queueInfo) error {
	var problem string
	switch {
	case len(q.Consumers) == 0 || q.Consumers[0].Type != "http_pull":
		problem = "has no pull consumer"
	case q.Consumers[0].Settings.MaxRetries < c.MaxRetries:
		problem = fmt.Sprintf("allows %d retries, and needs %d", q.Consumers[0].Settings.MaxRetries, c.MaxRetries)
	case c.DeadLetterQueue != "" && q.Consumers[0].DeadLetterQueue != b.rename(c.DeadLetterQueue):
		problem = "needs the dead letter queue " + b.rename(c.DeadLetterQueue)
	default:
		return nil
	}
	return misconfigured("the queue %s %s; Provision creates a consumer that is missing, and never changes one",
		q.Name, problem)
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

// retention returns how long q keeps a message. If the API does not say, it returns the spec's retention.
func retention(q queueInfo, c driver.Consumer) time.Duration {
	return cmp.Or(seconds(q.Settings.RetentionSeconds), c.Queue.Retention, cflimits.DefaultRetention)
}

// leastRetention returns the shortest retention that satisfies the spec. The spec's default stands for the Free
// plan's retention too, so that a default spec works on every plan.
func leastRetention(c driver.Consumer) time.Duration {
	if c.Queue.Retention == cflimits.DefaultRetention {
		return cflimits.FreeRetention
	}
	return c.Queue.Retention
}

// checkRetention returns an error if q keeps a message for less time than the spec asks, or than its retries can take.
func checkRetention(c driver.Consumer, q queueInfo) error {
	kept := retention(q, c)
	delay := seconds(q.Settings.DelaySeconds)
	switch {
	case kept < leastRetention(c):
		return misconfigured("the queue %s keeps a message for %v, and the spec's retention is %v; lower that, "+
			"or run: npx wrangler queues update %[1]s --message-retention-period-secs %[4]d",
			q.Name, kept, c.Queue.Retention, leastRetention(c)/time.Second)
	case kept <= c.RetryWindow:
		return misconfigured("the queue %s keeps a message for %v, and its retries can take %v; "+
			"shorten the spec's back-off, or raise the queue's retention", q.Name, kept, c.RetryWindow)
	case kept <= c.RetryWindow+delay:
		return misconfigured("the queue %s keeps a message for %v, and its delivery delay and retries can take %v; "+
			"shorten either, or raise the queue's retention", q.Name, kept, c.RetryWindow+delay)
	}
	return nil
}

// checkLease returns an error if a message could expire while a crashed process holds its lease.
func checkLease(c driver.Consumer, q queueInfo) error {
	if kept := retention(q, c); kept <= leaseTime(c) {
		return misconfigured("the queue %s keeps a message for %v, and after a crash it comes back only after %v; "+
			"lower Config.Lease or the spec's timeout, or raise the queue's retention", q.Name, kept, leaseTime(c))
	}
	return nil
}

// maxLease is the longest visibility timeout that Cloudflare allows.
const maxLease = 12 * time.Hour

// leaseTime returns the length of a lease, which Cloudflare calls the visibility timeout. A lease cannot be
// extended, so it includes the time that a whole batch can take.
func leaseTime(c driver.Consumer) time.Duration { return min(c.Lease+c.Hold, maxLease) }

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

// usable returns the queue that c reads, if it exists and passes every check.
func (b *Broker) usable(c driver.Consumer, queues map[string]queueInfo) (queueInfo, error) {
	name := b.rename(c.Queue.Name)
	q, exists := queues[name]
	if !exists {
		return q, noSuchQueue(name)
	}
	return q, errors.Join(b.checkConsumer(c, q), cmp.Or(checkRetention(c, q), checkLease(c, q)))
}

// deadLetterConsumer describes the reader of the dead letter queue of c. A message can have all its
// attempts there, so it needs the same retention.
func deadLetterConsumer(c driver.Consumer, retries int) driver.Consumer {
	c.Queue.Name, c.DeadLetterQueue, c.MaxRetries = c.DeadLetterQueue, "", retries
	return c
}

// fewestDeadRetries returns the least max_retries of a dead letter queue that loses no message of c.
func fewestDeadRetries(c driver.Consumer) int {
	if c.Queue.KeyedByID { // Its messages cannot be sent again when their retries run low.
		return cflimits.DeadRetries
	}
	return cflimits.FewestDeadRetries
}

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

// retention returns how long q keeps a message. If the API does not say, the spec is believed.
func retention(q queueInfo, c driver.Consumer) time.Duration {
	return cmp.Or(seconds(q.Settings.RetentionSeconds), c.Queue.Retention, cflimits.DefaultRetention)
}

// leastRetention returns the shortest retention that meets the spec. The default is met on every plan.
func leastRetention(c driver.Consumer) time.Duration {
	if c.Queue.Retention == cflimits.DefaultRetention {
		return cflimits.FreeRetention
	}
	return c.Queue.Retention
}

func checkRetention(c driver.Consumer, q queueInfo) error {
	kept, delay := retention(q, c), seconds(q.Settings.DelaySeconds)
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

func checkLease(c driver.Consumer, q queueInfo) error {
	if kept := retention(q, c); kept <= visibility(c) {
		return misconfigured("the queue %s keeps a message for %v, and after a crash it comes back only after %v; "+
			"lower Config.Lease or the spec's timeout, or raise the queue's retention", q.Name, kept, visibility(c))
	}
	return nil
}

// visibility returns the length of a lease. It cannot be extended, so it covers a whole batch.
func visibility(c driver.Consumer) time.Duration { return min(c.Lease+c.Hold, 12*time.Hour) }

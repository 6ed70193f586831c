package wrangler

import (
	"time"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/internal/duration"
)

// This file reports retries that could end in Cloudflare deleting a message. A wrangler file does not
// hold a queue's retention, so the spec's is assumed, with which the exported commands create it.

const (
	defaultRetention = 4 * 24 * time.Hour
	freeRetention    = 24 * time.Hour
	// crashRetries is how often a message that crashes the Worker comes back before it is a dead letter.
	crashRetries = 3
)

func checkRetryWindow(q *spec.Queue, findings *finding.List) {
	switch window := q.Consumer.RetryWindow(); {
	case window >= q.Retention:
		findings.Add(finding.Error, "short-retention", q.Pos,
			"Cloudflare deletes a message of the queue %q after %s, and its retries can take %s; "+
				"shorten the back-off, or raise retention",
			q.Name, duration.Format(q.Retention), duration.Format(window))
	case window >= freeRetention:
		findings.Add(finding.Warning, "retries-outlast-free-retention", q.Pos,
			"the retries of the queue %q can take %s, and on the Free plan Cloudflare deletes a message after 24h; "+
				"shorten the back-off", q.Name, duration.Format(window))
	}
}

func (d drift) checkDeliveryDelay(q *spec.Queue, p Producer) {
	window := q.Consumer.RetryWindow()
	if total := seconds(p.DeliveryDelay) + window; total >= q.Retention && window < q.Retention {
		d.errorf("short-retention", p.at,
			"the delivery_delay and the retries of %q can take %s, and Cloudflare deletes a message after %s; "+
				"shorten either, or raise the spec's retention",
			p.Queue, duration.Format(total), duration.Format(q.Retention))
	}
}

// checkCrashRetries checks the consumer's own retry_delay, which a message waits for after a crash.
// It reports whether that many retries fit the retention.
func (d drift) checkCrashRetries(q *spec.Queue, c Consumer, retries int, advised time.Duration) bool {
	total := time.Duration(retries) * c.retryDelay()
	if total >= q.Retention {
		d.errorf("short-retention", c.at,
			"the retries of %q after crashes can take %s, and Cloudflare deletes a message after %s; "+
				"set retry_delay to %d, or raise the spec's retention",
			c.Queue, duration.Format(total), duration.Format(q.Retention), advised/time.Second)
	}
	return total < q.Retention
}

func (d drift) checkDeadLetterQueue(q *spec.Queue, dead Consumer) {
	advised := time.Duration(deadRetryDelay(q)) * time.Second
	needed := crashRetries
	if q.Wire().KeyedByID { // Its messages cannot be sent again when their retries run low.
		needed = deadRetries
	}
	total := time.Duration(min(dead.retries(), deadRetries)) * dead.retryDelay()
	fits := d.checkCrashRetries(q, dead, crashRetries, advised)
	switch {
	case dead.retries() < needed:
		d.errorf("fewer-retries", dead.at,
			"the dead letter queue %q gets %d retries, and a message can need %d there; set max_retries to %d",
			dead.Queue, dead.retries(), needed, deadRetries)
	case dead.retries() < deadRetries || dead.retryDelay() < advised:
		d.findings.Add(finding.Warning, "short-dead-letter-retries", dead.at,
			"an outage of the store could use up the retries of %q, and delete a message's last copy; "+
				"set max_retries %d and retry_delay %d", dead.Queue, deadRetries, deadRetryDelay(q))
	case fits && total > q.Retention+q.Retention/10: // It does no harm if only the last few never come.
		d.findings.Add(finding.Warning, "dead-letter-retries-outlast-retention", dead.at,
			"the retries of %q take %s, and Cloudflare deletes a message after %s; set retry_delay to %d",
			dead.Queue, duration.Format(total), duration.Format(q.Retention), deadRetryDelay(q))
	}
}

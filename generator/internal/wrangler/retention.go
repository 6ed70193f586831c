package wrangler

import (
	"time"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/internal/duration"
)

// This file reports retries that could end in Cloudflare deleting a message. A wrangler file does not
// hold a queue's retention, so these checks assume the spec's. The commands of Instructions set that.

// crashRetries is how often a message that crashes the Worker comes back before it is a dead letter.
const crashRetries = cflimits.FewestDeadRetries

func checkRetryWindow(q *spec.Queue, findings *finding.List) {
	switch window := q.Consumer.RetryWindow(); {
	case window >= q.Retention:
		findings.Errorf("short-retention", q.Pos,
			"Cloudflare deletes a message of the queue %q after %s, and its retries can take %s; "+
				"shorten the back-off, or raise retention",
			q.Name, duration.Format(q.Retention), duration.Format(window))
	case window >= cflimits.FreeRetention:
		findings.Warnf("retries-outlast-free-retention", q.Pos,
			"the retries of the queue %q can take %s, and on the Free plan Cloudflare deletes a message after 24h; "+
				"shorten the back-off", q.Name, duration.Format(window))
	}
}

// checkDeliveryDelay reports a delay that makes the retries outlast the retention. If they do so even
// without the delay, checkRetryWindow reports that.
func (d *driftCheck) checkDeliveryDelay(q *spec.Queue, p Producer) {
	window := q.Consumer.RetryWindow()
	if total := delayOf(p.DeliveryDelay) + window; total >= q.Retention && window < q.Retention {
		d.findings.Errorf("short-retention", p.pos,
			"the delivery_delay and the retries of %q can take %s, and Cloudflare deletes a message after %s; "+
				"shorten either, or raise the spec's retention",
			p.Queue, duration.Format(total), duration.Format(q.Retention))
	}
}

// checkCrashRetries checks the consumer's own retry_delay, which a message waits for after a crash.
// It returns whether the given number of retries fits the retention.
func (d *driftCheck) checkCrashRetries(q *spec.Queue, c Consumer, retries int, advisedDelay time.Duration) bool {
	total := time.Duration(retries) * c.retryDelay()
	if total < q.Retention {
		return true
	}
	d.findings.Errorf("short-retention", c.pos,
		"the retries of %q after crashes can take %s, and Cloudflare deletes a message after %s; "+
			"set retry_delay to %d, or raise the spec's retention",
		c.Queue, duration.Format(total), duration.Format(q.Retention), wholeSeconds(advisedDelay))
	return false
}

// checkDeadLetterRetries checks dead, the consumer of the dead letter queue of q.
func (d *driftCheck) checkDeadLetterRetries(q *spec.Queue, dead Consumer) {
	advisedDelay := cflimits.DeadPause(q.Retention)
	neededRetries := cflimits.RequiredDeadRetries(q.KeyedByID())
	total := time.Duration(min(dead.retries(), cflimits.DeadRetries)) * dead.retryDelay()
	crashRetriesFit := d.checkCrashRetries(q, dead, crashRetries, advisedDelay)

	switch {
	case dead.retries() < neededRetries:
		d.findings.Errorf("fewer-retries", dead.pos,
			"the dead letter queue %q gets %d retries, and a message can need %d there; set max_retries to %d",
			dead.Queue, dead.retries(), neededRetries, cflimits.DeadRetries)
	case dead.retries() < cflimits.DeadRetries || dead.retryDelay() < advisedDelay:
		d.findings.Warnf("short-dead-letter-retries", dead.pos,
			"an outage of the store could use up the retries of %q, and delete a message's last copy; "+
				"set max_retries %d and retry_delay %d", dead.Queue, cflimits.DeadRetries, wholeSeconds(advisedDelay))
	case crashRetriesFit && total > q.Retention+q.Retention/10: // It does no harm if the last few retries never come.
		d.findings.Warnf("dead-letter-retries-outlast-retention", dead.pos,
			"the retries of %q take %s, and Cloudflare deletes a message after %s; set retry_delay to %d",
			dead.Queue, duration.Format(total), duration.Format(q.Retention), wholeSeconds(advisedDelay))
	}
}

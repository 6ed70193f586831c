package spec

import (
	"slices"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/internal/duration"
)

// providerKeyLifetime is how long providers such as Stripe promise to remember an idempotency key.
const providerKeyLifetime = duration.Day

// warnOfRisks reports settings that are valid, but can lose or double an effect.
func (l *loader) warnOfRisks(q *Queue, c *Consumer, layers settingsLayers) {
	name := quote(q.Name)
	window := c.RetryWindow()
	retriesPos := layers.pos("max_retries", "backoff", "retry_delay")

	if window >= q.Retention {
		l.findings.Warnf("retries-outlast-retention", retriesPos,
			"the retries of the queue %s can take %s, and a broker may expire the message after %s, "+
				"with no dead letter; shorten the back-off, or raise retention",
			name, duration.Format(window), duration.Format(q.Retention))
	}
	if c.External && !c.HoldInDoubt && window >= providerKeyLifetime {
		l.findings.Warnf("retries-outlast-provider-key", retriesPos,
			"the retries of the queue %s can take %s, and providers such as Stripe may forget a key after 24h "+
				"and repeat the effect; shorten the back-off",
			name, duration.Format(window))
	}
	if c.DropPermanent {
		l.findings.Warnf("drops-messages", layers.pos("on_permanent"),
			"the queue %s drops a message after a permanent error, and only a log line is left of it; "+
				"dead_letter keeps it", name)
	}
	for _, r := range q.Routes {
		if c.External && r.Message.keyedByID {
			l.findings.Warnf("id-key-on-external-effect", r.Message.keyPos,
				"the key $id stops redeliveries, but a message that is sent twice repeats the external effect "+
					"of the queue %s; key it by its fields", name)
		}
	}
}

// warnOfSharedKeys reports a message whose key_format gives it the same key under two tags or on two
// queues. Two messages with the same format are not reported: that is how a claim is shared on purpose.
func (l *loader) warnOfSharedKeys(s *Spec) {
	previousQueue := map[*Message]*Queue{}
	for _, q := range s.Queues {
		for _, r := range q.Routes {
			m := r.Message
			if q.Consumer == nil || m.KeyFormat == "" || m.keyedByID {
				continue
			}
			isDiscriminator := func(p Path) bool { return len(p) == 1 && p[0].Name == q.Discriminator }
			if len(r.Tags) > 1 && !slices.ContainsFunc(m.Key, isDiscriminator) {
				l.findings.Warnf("key-shared-by-tags", m.keyFormatPos,
					"key_format gives the message one key under the tags %s and %s, "+
						"so the second to arrive is acked as a duplicate; add %s to key and key_format",
					quote(r.Tags[0]), quote(r.Tags[1]), quote(q.Discriminator))
			}
			// checkSubscribers has reported two subscribers that get the same message.
			if other := previousQueue[m]; other != nil && !m.keyHasQueue() && !getCopies(other, q, r) {
				l.findings.Warnf("key-shared-by-queues", m.keyFormatPos,
					"key_format gives the message one key on the queues %s and %s, so in one store only the first "+
						"to get it runs its handler; add {$queue} to it, or give each queue a message of its own",
					quote(other.Name), quote(q.Name))
			}
			previousQueue[m] = q
		}
	}
}

// warnOfUnusedTopics reports each topic that has no subscriber. In a spec with errors it reports none,
// because a subscriber's own error may be the cause.
func (l *loader) warnOfUnusedTopics(s *Spec) {
	if finding.HasError(l.findings.Sorted()) {
		return
	}
	for _, t := range s.Topics {
		if len(t.Subscribers) == 0 {
			l.findings.Warnf("topic-without-subscribers", t.Pos,
				"no queue subscribes to the topic %s, so what is published there is not kept; "+
					"add a queue with `topic: %s`", quote(t.Name), t.Name)
		}
	}
}

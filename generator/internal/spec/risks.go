package spec

import (
	"slices"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/internal/duration"
)

// providerMemory is how long providers such as Stripe promise to remember an idempotency key.
const providerMemory = duration.Day

func (l *loader) warnf(rule string, at Pos, format string, args ...any) {
	l.findings.Add(finding.Warning, rule, at, format, args...)
}

// warnOfRisks reports settings that are valid, and can lose or double an effect.
func (l *loader) warnOfRisks(q *Queue, c *Consumer, ls levels) {
	name, window, retriesAt := quote(q.Name), c.RetryWindow(), ls.at("max_retries", "backoff", "retry_delay")
	if window >= q.Retention {
		l.warnf("retries-outlast-retention", retriesAt,
			"the retries of the queue %s can take %s, and a broker may expire the message after %s, with no dead letter; shorten the back-off, or raise retention",
			name, duration.Format(window), duration.Format(q.Retention))
	}
	if c.External && !c.HoldInDoubt && window >= providerMemory {
		l.warnf("retries-outlast-provider-key", retriesAt,
			"the retries of the queue %s can take %s, and providers such as Stripe may forget a key after 24h and repeat the effect; shorten the back-off",
			name, duration.Format(window))
	}
	if c.DropPermanent {
		l.warnf("drops-messages", ls.at("on_permanent"),
			"the queue %s drops a message after a permanent error, and only a log line is left of it; dead_letter keeps it", name)
	}
	for _, r := range q.Routes {
		if c.External && r.Message.byID {
			l.warnf("id-key-on-external-effect", r.Message.keyAt,
				"the key $id stops redeliveries, but a message that is sent twice repeats the external effect of the queue %s; key it by its fields", name)
		}
	}
}

// warnOfSharedKeys reports a message whose key_format gives it one claim under two tags or on two queues. Two
// messages with one format are left alone, as that is the way to share a claim on purpose.
func (l *loader) warnOfSharedKeys(s *Spec) {
	first := map[*Message]*Queue{}
	for _, q := range s.Queues {
		for _, r := range q.Routes {
			m := r.Message
			if q.Consumer == nil || m.KeyFormat == "" || m.byID {
				continue
			}
			if len(r.Tags) > 1 && !slices.ContainsFunc(m.Key, func(p Path) bool { return len(p) == 1 && p[0].Name == q.Discriminator }) {
				l.warnf("key-shared-by-tags", m.formatAt,
					"key_format gives the message one key under the tags %s and %s, so the second to arrive is acked as a duplicate; add %s to key and key_format",
					quote(r.Tags[0]), quote(r.Tags[1]), quote(q.Discriminator))
			}
			if other := first[m]; other != nil {
				l.warnf("key-shared-by-queues", m.formatAt,
					"key_format gives the message one key on the queues %s and %s, so in one store only the first to get it runs its handler; give each queue a message of its own",
					quote(other.Name), quote(q.Name))
			}
			first[m] = q
		}
	}
}

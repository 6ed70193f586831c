package wrangler

import (
	"time"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/internal/cflimits"
)

// maxBatchTime is how long Cloudflare lets a Worker handle one batch.
const maxBatchTime = 15 * time.Minute

// CheckSpec reports what a spec asks for that Cloudflare may not give.
func CheckSpec(s View, findings *finding.List) {
	for _, t := range s.Topics {
		checkSize("topic", t.Decl, t.MaxMessageSize, findings)
	}
	for _, q := range s.Queues {
		if q.Topic == nil {
			checkSize("queue", q.Decl, q.MaxMessageSize, findings)
		}
		if len(q.OrderBy) > 0 {
			findings.Errorf("no-order-on-cloudflare", q.Pos,
				"the queue %q has order_by, which Cloudflare cannot keep: its messages have no header for their "+
					"place in the order; use newest_wins in a transactional consumer, or another broker; if this "+
					"Worker does not use the queue, name its own with --queue, or pass --no-queues", q.Name)
		}
		if q.Consumer == nil {
			continue
		}
		checkRetryWindow(q, findings)
		checkOtherSubscribers(s, q, findings)
		if q.Consumer.Timeout > maxBatchTime {
			findings.Warnf("timeout-outlasts-worker", q.Pos,
				"Cloudflare ends a batch after 15m, before the timeout of the queue %q; shorten it", q.Name)
		}
	}
}

// checkOtherSubscribers warns if the Worker consumes q, and its topic cannot be published to on Cloudflare.
func checkOtherSubscribers(s View, q *spec.Queue, findings *finding.List) {
	for _, other := range s.Elsewhere {
		if q.Topic != nil && other.Topic == q.Topic {
			findings.Warnf("ordered-topic-on-cloudflare", q.Pos,
				"the queue %q gets its messages from the topic %q, and publishing that to Cloudflare fails, because "+
					"its subscriber %q has order_by; give one of the two a topic of its own",
				q.Name, q.Topic.Name, other.Name)
			return
		}
	}
}

// checkSize checks the max_message_size of a queue or a topic. The noun says which it is.
func checkSize(noun string, of spec.Decl, size int, findings *finding.List) {
	if size > cflimits.MaxBody {
		findings.Errorf("too-large-for-cloudflare", of.Pos,
			"Cloudflare takes bodies of %d bytes at most; lower the max_message_size of the %s %q",
			cflimits.MaxBody, noun, of.Name)
	}
}

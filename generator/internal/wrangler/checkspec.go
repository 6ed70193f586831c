package wrangler

import (
	"time"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/spec"
)

// maxBatchTime is how long Cloudflare lets a Worker handle one batch.
const maxBatchTime = 15 * time.Minute

// CheckSpec reports what a spec asks for that Cloudflare may not give.
func CheckSpec(s *spec.Spec, findings *finding.List) {
	for _, q := range s.Queues {
		// The default size is the one that leaves room for Cloudflare's metadata.
		if q.MaxMessageSize > spec.DefaultMaxMessageSize {
			findings.Errorf("too-large-for-cloudflare", q.Pos,
				"Cloudflare takes bodies of %d bytes at most; lower the max_message_size of the queue %q",
				spec.DefaultMaxMessageSize, q.Name)
		}
		if q.Consumer == nil {
			continue
		}
		checkRetryWindow(q, findings)
		if q.Consumer.Timeout > maxBatchTime {
			findings.Warnf("timeout-outlasts-worker", q.Pos,
				"Cloudflare ends a batch after 15m, before the timeout of the queue %q; shorten it", q.Name)
		}
	}
}

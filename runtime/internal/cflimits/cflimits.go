// Package cflimits holds what sending to Cloudflare Queues takes, over HTTP and from a Worker alike.
package cflimits

import (
	"iter"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// metadata is about what Cloudflare adds to each message, and counts against a batch's size.
const metadata = 100

// Seconds rounds a delay up to the whole seconds that Cloudflare takes.
func Seconds(d time.Duration) int {
	return int((min(d, driver.MaxDelay) + time.Second - 1) / time.Second)
}

// Split yields parts of a batch that fit the limit together with their metadata.
func Split(batch []driver.Outgoing) iter.Seq[[]driver.Outgoing] {
	return func(yield func([]driver.Outgoing) bool) {
		start, size := 0, 0
		for i, m := range batch {
			if size += len(m.Body) + metadata; size > driver.MaxBatchBytes && i > start {
				if !yield(batch[start:i]) {
					return
				}
				start, size = i, len(m.Body)+metadata
			}
		}
		yield(batch[start:])
	}
}

// Package cflimits holds the limits of Cloudflare Queues, and the rules that follow from them. They
// are the same over HTTP and in a Worker.
package cflimits

import (
	"fmt"
	"iter"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// metadata is about what Cloudflare adds to each message, and counts against a batch's size.
const metadata = 100

// maxBody is the size of the largest body that fits Cloudflare's 128 KB together with its metadata.
const maxBody = 128_000 - metadata

// CheckSizes returns an error that is marked [driver.ErrRejected] if a body is too large.
func CheckSizes(batch []driver.Outgoing) error {
	for _, m := range batch {
		if len(m.Body) > maxBody {
			err := fmt.Errorf("a body has %d bytes, and Cloudflare takes %d at most; "+
				"send a reference to the data in its place", len(m.Body), maxBody)
			return driver.Mark(err, driver.ErrRejected)
		}
	}
	return nil
}

// KindOfCode returns the kind of failure that one of Cloudflare's error codes stands for, or nil.
// The codes are listed at https://developers.cloudflare.com/queues/reference/error-codes/.
func KindOfCode(code int) error {
	switch code {
	case 10104, 10106, 10107, 10252: // The queue is missing, forbidden, misnamed or paused.
		return driver.ErrMisconfigured
	case 10202, 10203, 10204, 10205, 10206, 10207, 10208: // A delay, a size or a body is invalid.
		return driver.ErrRejected
	case 10201, 10250, 10251, 10253, 15000: // The connection broke, or the queue is busy, full or failing.
		return driver.ErrUnavailable
	}
	return nil
}

// Seconds rounds a delay up to the whole seconds that Cloudflare takes.
func Seconds(d time.Duration) int {
	return int((min(d, driver.MaxDelay) + time.Second - 1) / time.Second)
}

// Split yields parts of a batch that fit the limits together with their metadata.
func Split(batch []driver.Outgoing) iter.Seq[[]driver.Outgoing] {
	return func(yield func([]driver.Outgoing) bool) {
		start, size := 0, 0
		for i, m := range batch {
			size += len(m.Body) + metadata
			if i > start && (size > driver.MaxBatchBytes || i-start == driver.MaxBatchCount) {
				if !yield(batch[start:i]) {
					return
				}
				start, size = i, len(m.Body)+metadata
			}
		}
		if len(batch) > 0 {
			yield(batch[start:])
		}
	}
}

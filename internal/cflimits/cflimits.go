// Package cflimits holds the limits of Cloudflare Queues, and the rules that follow from them.
// The HTTP broker, the Worker and the generator all take them from here.
package cflimits

import (
	"fmt"
	"iter"
	"time"

	"github.com/qgen-go/qgen/internal/split"
	"github.com/qgen-go/qgen/runtime/driver"
)

// metadataSize is roughly what Cloudflare adds to each message, in bytes. It counts against the limits on size.
const metadataSize = 100

// MaxBody is the size of the largest body that fits Cloudflare's 128 KB together with its metadata.
const MaxBody = 128_000 - metadataSize

// CheckSizes returns an error that is marked [driver.ErrRejected] if a body is too large.
func CheckSizes(batch []driver.Outgoing) error {
	for _, m := range batch {
		if len(m.Body) > MaxBody {
			err := fmt.Errorf("a body has %d bytes, and Cloudflare takes %d at most; "+
				"send a reference to the data in its place", len(m.Body), MaxBody)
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

// Split yields parts of a batch, in order, that are each within Cloudflare's limits for one send.
func Split(batch []driver.Outgoing) iter.Seq[[]driver.Outgoing] {
	sizeOf := func(m driver.Outgoing) int { return len(m.Body) + metadataSize }
	return split.Within(batch, driver.MaxBatchCount, driver.MaxBatchBytes, sizeOf)
}

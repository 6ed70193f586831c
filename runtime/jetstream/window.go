package jetstream

import (
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

const (
	minWindow   = 32 << 10
	firstWindow = 256 << 10
	// maxWindow is what one fetch may return. It is well below the 64 MB that a server buffers for a client before it
	// cuts the connection.
	maxWindow = driver.MaxBulkBytes
)

// A window sizes pulls to the speed of the link. The lease of a message starts when the server sends it, and cannot
// be extended until it has arrived. So a pull must not ask for more than arrives in a small part of a lease.
type window struct {
	bytes       int // how much the next pull may ask for
	messageSize int // the size to expect of a message, or 0 if that is not known
}

// count returns how many messages to ask for, at most limit. meanSize is the mean size of the stream's messages.
func (w *window) count(limit, meanSize int) int {
	size := max(w.messageSize, meanSize)
	if size == 0 {
		return 1
	}
	return max(1, min(limit, w.bytes/size))
}

// record adapts the window to a pull that has brought count messages, with the given bytes in all. The window
// shrinks if the pull took longer than target, and otherwise grows, to at most four times the pull's bytes.
func (w *window) record(count, bytes int, took, target time.Duration) {
	if count == 0 {
		return
	}
	// The expected size falls slowly, because a few small messages after large ones prove little.
	w.messageSize = max(bytes/count, w.messageSize/2)

	bytesInTarget := float64(bytes) * float64(target) / float64(max(took, 1))
	if took > target {
		w.bytes = min(w.bytes, int(bytesInTarget))
	} else {
		w.bytes = max(w.bytes, int(min(bytesInTarget, 4*float64(bytes))))
	}
	w.bytes = min(max(w.bytes, minWindow), maxWindow)
}

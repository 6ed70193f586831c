package jetstream

import (
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A buffer holds the messages that have arrived and are not fetched yet. The zero value is empty.
type buffer struct {
	msgs  []*driver.Message
	bytes int       // the total size of their bodies
	since time.Time // when it was last empty
}

func (b *buffer) add(m *driver.Message) {
	if len(b.msgs) == 0 {
		b.since = time.Now()
	}
	b.msgs = append(b.msgs, m)
	b.bytes += len(m.Body)
}

// age returns for how long the buffer has had messages. It must have one.
func (b *buffer) age() time.Duration { return time.Since(b.since) }

// take removes the first messages that are within both limits. It takes the first of all whatever its size.
func (b *buffer) take(maxCount, maxBytes int) []*driver.Message {
	var count, bytes int
	for _, m := range b.msgs[:min(maxCount, len(b.msgs))] {
		if count > 0 && bytes+len(m.Body) > maxBytes {
			break
		}
		count++
		bytes += len(m.Body)
	}
	taken := slices.Clone(b.msgs[:count])
	b.msgs = slices.Delete(b.msgs, 0, count)
	b.bytes -= bytes
	return taken
}

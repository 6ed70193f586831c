package jetstream

import (
	"testing"
	"time"
)

func TestTheWindowFollowsTheSpeedOfTheLink(t *testing.T) {
	w := window{bytes: firstWindow}
	for _, link := range []struct{ rate, size, want int }{
		{1e9, 200, 100}, {1e9, 1e6, 8}, {1e6, 1e5, 10}, {1e4, 1e5, 1}, {1e9, 1e4, 100},
	} {
		var count int
		for range 10 {
			count = w.count(100, 0)
			bytes := count * link.size
			w.record(count, bytes, time.Duration(bytes)*time.Second/time.Duration(link.rate), time.Second)
		}
		if count != link.want {
			t.Errorf("%+v: a pull asks for %d messages", link, count)
		}
	}
}

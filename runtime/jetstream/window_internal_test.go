package jetstream

import (
	"testing"
	"time"
)

func TestTheWindowFollowsTheSpeedOfTheLink(t *testing.T) {
	w := window{bytes: firstWindow}
	for _, link := range []struct{ rate, size, want int }{
		{rate: 1e9, size: 200, want: 100},
		{rate: 1e9, size: 1e6, want: 4},
		{rate: 1e6, size: 1e5, want: 10},
		{rate: 1e4, size: 1e5, want: 1},
		{rate: 1e9, size: 1e4, want: 100},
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

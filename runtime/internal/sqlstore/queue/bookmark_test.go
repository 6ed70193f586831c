package queue

import (
	"testing"
	"time"
)

// A simulatedLane drives bookmarks as a subscription does, on a clock of its own. It has at most one message.
type simulatedLane struct {
	bookmarks
	now        time.Time
	startTakes time.Duration // a search from the start
	message    *position
	searching  time.Duration // the time spent in searches from the start
	checks     int
}

func newSimulatedLane(startTakes time.Duration) *simulatedLane {
	return &simulatedLane{now: time.UnixMilli(1_000_000), startTakes: startTakes}
}

func (l *simulatedLane) search(from position) (found finding, hasMessage bool) {
	found = finding{first: position{dueAt: l.now.UnixMilli()}, now: l.now.UnixMilli(), took: 100 * time.Microsecond}
	if from == (position{}) {
		found.took = l.startTakes
		l.searching += found.took
	}
	hasMessage = l.message != nil && earlier(from, *l.message) == from
	if hasMessage {
		found.first = *l.message
	}
	l.now = l.now.Add(found.took)
	return found, hasMessage
}

func (l *simulatedLane) lease() {
	if mark, isDue := l.dueCheck(l.now); isDue {
		found, _ := l.search(l.position(mark))
		l.recordCheck(mark, found, l.now)
		l.checks++
	}
	found, hasMessage := l.search(l.position(nearMark))
	if hasMessage {
		l.message = nil
	}
	l.now = l.now.Add(time.Millisecond)
	l.recordLease(found.took + time.Millisecond)
}

func (l *simulatedLane) leaseFor(d time.Duration) {
	for end := l.now.Add(d); l.now.Before(end); {
		l.lease()
	}
}

// commit adds a message whose send began some time ago.
func (l *simulatedLane) commit(lateBy time.Duration) {
	l.message = &position{dueAt: l.now.Add(-lateBy).UnixMilli(), seq: 1}
}

func TestALaneWithoutDeadRowsIsSearchedFromItsStart(t *testing.T) {
	l := newSimulatedLane(100 * time.Microsecond)
	for i := range 1000 {
		if i%100 == 0 {
			l.recordCheck(startMark, finding{now: l.now.UnixMilli(), took: time.Second}, l.now) // a busy moment
		}
		l.commit(time.Minute)
		l.lease()
		if _, wakes := l.nextWake(); l.message != nil || wakes {
			t.Fatalf("lease %d has used a bookmark", i)
		}
	}
	if l.checks > 60 {
		t.Errorf("made %d checks for 1000 leases", l.checks)
	}
}

func TestSlowSearchesFromTheStartTakeATenthOfTheTime(t *testing.T) {
	l := newSimulatedLane(500 * time.Millisecond)
	l.leaseFor(5 * time.Second)
	l.searching = 0
	l.leaseFor(100 * time.Second)
	if l.searching < 9*time.Second || l.searching > 10500*time.Millisecond {
		t.Errorf("searched from the start for %v of 100 seconds", l.searching)
	}

	l.startTakes = 100 * time.Microsecond // as after a vacuum
	l.leaseFor(5 * time.Second)
	if from := l.position(nearMark); from != (position{}) {
		t.Errorf("still searches from %v", from)
	}
}

func TestAnIdleSubscriptionFindsASendThatHasCommittedLate(t *testing.T) {
	for _, tc := range []struct {
		lateBy, within time.Duration
		isNotified     bool
	}{
		{lateBy: 10 * time.Millisecond, isNotified: true, within: 2 * time.Millisecond},
		{lateBy: time.Second, isNotified: true, within: 25 * time.Millisecond},
		{lateBy: time.Minute, isNotified: true, within: 5100 * time.Millisecond},
		{lateBy: time.Minute, within: 5100 * time.Millisecond},
	} {
		l := newSimulatedLane(500 * time.Millisecond)
		l.leaseFor(3 * time.Second)
		l.commit(tc.lateBy)
		deadline := l.now.Add(tc.within)
		if tc.isNotified {
			l.lease()
		}
		for l.message != nil && l.now.Before(deadline) {
			wakeAt, _ := l.nextWake()
			l.now = later(l.now, wakeAt)
			l.lease()
		}
		if l.now.After(deadline) {
			t.Errorf("%+v: the message was not leased in time", tc)
		}
	}
}

package queue

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// An announcerFixture has an announcer on the fake clock of synctest, and records its shared announcements.
type announcerFixture struct {
	announcer *announcer
	takes     time.Duration // how long each shared announcement takes
	err       error         // the result of each

	mu     sync.Mutex
	shared []string
}

func newAnnouncerFixture() *announcerFixture {
	f := new(announcerFixture)
	f.announcer = newAnnouncer(func(_ context.Context, lane string) error {
		f.mu.Lock()
		f.shared = append(f.shared, lane)
		f.mu.Unlock()
		time.Sleep(f.takes)
		return f.err
	})
	return f
}

// send makes n sends to a lane, and returns how many have announced it by themselves.
func (f *announcerFixture) send(lane string, n int) (own int) {
	for range n {
		announcements := Announcements{announcer: f.announcer}
		if !announcements.Postpone(lane) {
			own++
		}
		announcements.Schedule()
	}
	return own
}

// after lets time pass, and returns the shared announcements that have started so far.
func (f *announcerFixture) after(d time.Duration) []string {
	time.Sleep(d)
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.shared
}

func TestOnlyTheSendsToABusyLaneShareAnAnnouncement(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newAnnouncerFixture()
		wantEqual(t, f.send("busy", 100), announceBurst)
		wantEqual(t, f.send("quiet", 1), 1)
		wantEqual(t, f.after(announceEvery), []string{"busy"})

		wantEqual(t, f.after(time.Second), []string{"busy"})
		wantEqual(t, f.send("busy", 1), 1)
	})
}

func TestABusyLaneIsAnnouncedOnceInEachInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const intervals = 200
		f := newAnnouncerFixture()
		f.err = errors.New("a failure must not stop later announcements")
		own := 0
		for range intervals * 5 {
			own += f.send("busy", 10)
			f.after(announceEvery / 5)
		}
		shared := len(f.after(time.Second))
		if shared < intervals-1 || own+shared > intervals+announceBurst+1 {
			t.Errorf("%d sends have announced the lane, and %d announcements were shared", own, shared)
		}
	})
}

// That announcement may have woken a consumer before the send committed.
func TestASendThatEndsDuringASharedAnnouncementGetsAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newAnnouncerFixture()
		f.takes = announceEvery / 2
		f.send("busy", 100)
		wantEqual(t, len(f.after(announceEvery)), 1)
		wantEqual(t, f.send("busy", 1), 0)
		wantEqual(t, len(f.after(time.Second)), 2)
	})
}

func TestClosingMakesThePendingAnnouncements(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newAnnouncerFixture()
		f.send("busy", 100)
		f.announcer.close()
		wantEqual(t, f.after(0), []string{"busy"})
		wantEqual(t, f.send("busy", 100), 100)
		wantEqual(t, f.after(time.Second), []string{"busy"})
	})
}

// wantEqual stands in for storetest.Equal, whose package imports this one.
func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

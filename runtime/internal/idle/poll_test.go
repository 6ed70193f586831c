package idle_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

var errPlanned = errors.New("planned failure")

// wantMessage expects that a fetch has returned one message, at most the given time after start.
func wantMessage(t *testing.T, f *fetch, start time.Time, within time.Duration) {
	t.Helper()
	if !f.hasReturned() {
		t.Fatal("the fetch is still waiting")
	}
	if took := f.at.Sub(start); len(f.msgs) != 1 || took > within {
		t.Errorf("got %d messages and the error %v after %v, and want one within %v", len(f.msgs), f.err, took, within)
	}
}

func TestManyLanesCostAsMuchAsOne(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		fetches := w.fetchFromEach(w.open(), 1)
		counts, _ := w.countFor(11 * time.Second)
		equal(t, []int{counts["poll"], counts["lease"]}, []int{108, 2}) // A write check takes the place of a poll.
		fetches[0].cancel()

		w.fetchFromEach(w.open(), 20)
		counts, _ = w.countFor(11 * time.Second)
		equal(t, []int{counts["poll"], counts["lease"]}, []int{110, 2})
	})
}

func TestAPollWakesOnlyTheLaneThatHasAMessage(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		other := w.open()
		fetches := w.fetchFromEach(w.open(), 5)
		// The first send ends the fetch that polls, so another must take over.
		for _, i := range []int{0, 3, 1} {
			sleep(time.Millisecond)
			start := time.Now()
			send(t, other, queueNumber(i), 0)
			counts, _ := w.countFor(interval)
			wantMessage(t, fetches[i], start, interval)
			equal(t, []int{counts["poll"], counts["lease"]}, []int{1, 1})
		}

		fetches[2].cancel()
		start := time.Now()
		send(t, other, queueNumber(4), 0)
		sleep(interval)
		wantMessage(t, fetches[4], start, interval)
	})
}

func TestADelayAndALeaseEndOnTime(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		const delay = 730 * time.Millisecond
		other := w.open()
		start := time.Now()
		send(t, other, queueNumber(0), 0)
		w.fetchFromEach(other, 1) // That process crashes with a lease of a second.
		fetches := w.fetchFromEach(w.open(), 3)
		send(t, other, queueNumber(1), delay)

		sleep(2 * time.Second)
		wantMessage(t, fetches[0], start, time.Second+2*time.Millisecond)
		wantMessage(t, fetches[1], start, delay)
	})
}

func TestEveryOtherPollIsLeftOutWhileTheDatabaseIsQuiet(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		var isWritten atomic.Bool
		other := w.open()
		store := w.open(func(d *sqlstore.Database) {
			d.IsQuiet = func() bool { return !isWritten.Load() }
			d.Dialect.Queue.WriteCheck = 0
		})
		const delay = 2*time.Second + interval*3/2
		start := time.Now()
		send(t, other, queueNumber(0), delay)
		fetches := w.fetchFromEach(store, 2)
		counts, _ := w.countFor(2 * time.Second)
		equal(t, counts["poll"], 10)
		sleep(2 * interval)
		wantMessage(t, fetches[0], start, delay)

		start = time.Now()
		send(t, other, queueNumber(1), 0)
		isWritten.Store(true)
		sleep(interval)
		wantMessage(t, fetches[1], start, interval)
	})
}

func TestTheErrorOfAPollOrAWriteCheckReachesEachLane(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for _, failing := range []string{"poll", "lease"} {
			w.intercept(nil)
			fetches := w.fetchFromEach(w.open(), 5)
			w.intercept(func(_ context.Context, kind string) error {
				if kind == failing {
					return errPlanned
				}
				return nil
			})
			counts, _ := w.countFor(6 * time.Second)
			equal(t, counts[failing], 1)
			for i, f := range fetches {
				if !f.hasReturned() || !errors.Is(f.err, errPlanned) {
					t.Fatalf("fetch %d has not returned the error of the %s", i, failing)
				}
			}
		}
	})
}

// hangPolls makes each poll wait for the end of its context.
func hangPolls(ctx context.Context, kind string) error {
	if kind == "poll" {
		<-ctx.Done()
	}
	return ctx.Err()
}

func TestEachLaneIsReadByItselfAfterAPollHangs(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		other := w.open()
		fetches := w.fetchFromEach(w.open(func(d *sqlstore.Database) { d.Dialect.Queue.WriteCheck = 0 }), 3)
		w.intercept(hangPolls)
		start := time.Now()
		send(t, other, queueNumber(2), 0)
		sleep(6 * time.Second)
		wantMessage(t, fetches[2], start, 5*time.Second+interval)
		equal(t, fetches[1].hasReturned(), false)
	})
}

func TestAFetchThatEndsDuringItsPollFailsNoOther(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		other := w.open()
		fetches := w.fetchFromEach(w.open(), 2)
		w.intercept(hangPolls)
		send(t, other, queueNumber(1), 0)
		sleep(time.Second)

		w.intercept(nil)
		start := time.Now()
		fetches[0].cancel()
		sleep(interval)
		wantMessage(t, fetches[1], start, 0)
	})
}

func TestTheRelaySharesThePollAndWakesOnlyForItsBroker(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		store, other := w.open(), w.open()
		w.fetchFromEach(store, 1)
		relays := map[string]*fetch{}
		for _, broker := range []string{"ours", "theirs"} {
			sub, err := store.OutboxFor(t.Context(), driver.Route{Relay: true, Broker: broker}, time.Minute)
			ok(t, err)
			relays[broker] = startFetch(t, sub)
		}
		sleep(interval)

		start := time.Now()
		route := driver.Route{Relay: true, Broker: "theirs"}
		sendToOutbox(t, other, route, 0)
		counts, _ := w.countFor(interval)
		wantMessage(t, relays["theirs"], start, interval)
		equal(t, []int{counts["poll"], counts["lease"]}, []int{1, 1})
	})
}

package pause_test

import (
	"errors"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

func TestPushedMessagesWaitForAnOperatorsPause(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.pause()
		equal(t, w.push("a", "b"), []string{"a wait 5s", "b wait 5s"})
		equal(t, w.store.looks.Load(), int32(1))
		sleep(time.Minute)
		equal(t, w.push("a"), []string{"a wait 30s"})
		sleep(time.Hour)
		equal(t, w.push("a"), []string{"a wait 1m0s"})
		equal(t, w.takeIDs(), "")
		equal(t, w.logged("paused"), 0)

		w.lift(driver.PausedByOperator)
		equal(t, w.push("a"), []string{"a ack 0s"})
	})
}

func TestPushedMessagesWaitUntilTheEndOfAThrottle(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.answer(always(runtime.Throttle(time.Minute, errDown)))
		equal(t, w.push("a", "b"), []string{"a wait 1m0s", "b wait 1m0s"})
		w.answer(always(nil))
		sleep(20 * time.Second)
		equal(t, w.push("c"), []string{"c wait 40s"})
		sleep(40 * time.Second)
		equal(t, w.push("c"), []string{"c ack 0s"})
		equal(t, w.takeIDs(), "a c")
		equal(t, w.logged("the queue is paused"), 1)
	})
}

func TestPushedMessagesAreProbes(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.push("done")
		w.withBreaker(2)
		w.answer(always(errDown))
		equal(t, w.push("a", "b", "c"), []string{"a retry 1s", "b wait 1s", "c wait 10s"})
		w.takeCalls()

		sleep(probePause)
		equal(t, w.push("b", "done", "a", "c"), []string{"a wait 10s", "b wait 10s", "c wait 1s", "done ack 0s"})
		equal(t, w.takeIDs(), "c")

		// The last key gives way to another, and is the probe only if none comes.
		sleep(probePause)
		equal(t, append(w.push("c"), w.push("a")...), []string{"c wait 1s", "a wait 1s"})
		equal(t, w.takeIDs(), "a")
		sleep(probePause)
		equal(t, append(w.push("a"), w.push("a")...), []string{"a wait 1s", "a wait 1s"})
		equal(t, w.takeIDs(), "")
		sleep(time.Second)
		w.answer(always(nil))
		equal(t, w.push("a", "a"), []string{"a ack 0s", "a ack 0s"})
		w.wantPaused()
		equal(t, len(w.read(&w.alerts)), 1)
	})
}

func TestPushedMessagesWaitIfThePausesCannotBeRead(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		deny := func() error { return driver.Mark(errors.New("permission denied"), driver.ErrMisconfigured) }
		w.store.afterLook.Store(&deny)
		equal(t, w.push("a"), []string{"a wait 30s"})
		equal(t, w.read(&w.alerts), []string{"qgen: queue jobs: cannot read the pauses: permission denied"})
	})
}

func TestMaintainAlertsOnceForAPauseThatNearsTheRetention(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.cfg.Broker = expiringBroker{w.store}
		w.cfg.Store = storeWithoutInbox{w.store, w.store, w.store}
		w.pause()
		for _, want := range []int{0, 0, 1, 1} {
			sleep(w.queue.Retention / 4)
			ok(t, runtime.Maintain(t.Context(), w.cfg, w.consumer()))
			equal(t, len(w.read(&w.alerts)), want)
		}
	})
}

type storeWithoutInbox struct {
	driver.Store
	driver.AttemptLog
	driver.PauseKeeper
}

func TestNoPushedMessageExpiresIfTheStoreHasAnInbox(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.cfg.Broker = expiringBroker{w.store}
		w.pause()
		sleep(w.queue.Retention)
		ok(t, runtime.Maintain(t.Context(), w.cfg, w.consumer()))
		equal(t, len(w.read(&w.alerts)), 0)
	})
}

package pause_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// probePause is the pause of the breakers in these tests.
const probePause = 10 * time.Second

// withBreaker gives the queue a breaker, and enough retries for the failures that open it.
func (w *world) withBreaker(failures int) {
	w.settings.Breaker = runtime.Breaker{Failures: failures, Pause: probePause}
	w.settings.MaxRetries = 2
}

// open starts a process, and has the two given messages open its breaker. The provider then stays down.
func (w *world) open(first, second string) (stop func()) {
	w.t.Helper()
	w.withBreaker(2)
	w.answer(always(errDown))
	stop = w.run()
	w.send(first, second)
	w.wantPaused(driver.PausedByBreaker)
	w.takeCalls()
	return stop
}

// dropMessages empties the queue.
func (w *world) dropMessages(condition string) {
	w.t.Helper()
	_, err := w.store.Pool().ExecContext(w.t.Context(), "DELETE FROM qgen_messages WHERE "+condition)
	ok(w.t, err)
}

func TestAnOutageMakesOneAlertAndNoDeadLetter(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		const outageStart, outageEnd = time.Second / 2, time.Minute
		w.withBreaker(20)
		w.cfg.Workers = 8
		w.answer(func(string) error {
			isDown := time.Since(w.start) >= outageStart && time.Since(w.start) < outageEnd
			time.Sleep(200 * time.Millisecond)
			if isDown {
				return errDown
			}
			return nil
		})
		ids := numbered("job", 150)
		w.send(ids...)
		w.runReplicas(3)
		sleep(outageEnd + probePause)

		equal(t, w.read(&w.done), ids)
		equal(t, w.read(&w.letters), []string(nil))
		equal(t, w.read(&w.alerts), []string{"qgen: queue jobs: cannot handle messages: its breaker has paused the " +
			"queue until a probe succeeds (failed attempts in a row: 20; a probe every 10s); the last error was: " +
			"the provider is down"})
		equal(t, []int{w.logged("the queue is paused"), w.logged("a pause has ended")}, []int{3, 3})

		isNoProbe := func(c call) bool { return c.at < outageStart+time.Second || c.at >= outageEnd }
		probes := slices.DeleteFunc(w.takeCalls(), isNoProbe)
		equal(t, len(probes), 5)
		for i, probe := range probes[1:] {
			if gap := probe.at - probes[i].at; gap.Truncate(time.Second) != probePause || probe.id == probes[i].id {
				t.Errorf("the probe %v follows %v", probe, probes[i])
			}
		}
	})
}

func TestWhatOpensTheBreaker(t *testing.T) {
	permanent, snooze := runtime.Permanent(errDown), runtime.Snooze(time.Hour)
	for name, tc := range map[string]struct {
		ids     string
		results []error
		opens   bool
	}{
		"five failures on three keys": {"a b c a b", []error{errDown, errDown, errDown, errDown, errDown}, true},
		"four failures":               {"a b c d", []error{errDown, errDown, errDown, errDown}, false},
		"six failures on two keys":    {"a b a b a b", slices.Repeat([]error{errDown}, 6), false},
		"a third key at last":         {"a b a b a b c", slices.Repeat([]error{errDown}, 7), true},
		"a success between": {
			"a b c d e f", []error{errDown, errDown, nil, errDown, errDown, errDown}, false,
		},
		"permanent errors": {"a b c d e", []error{errDown, errDown, errDown, errDown, permanent}, false},
		"snoozes":          {"a b c d e", []error{errDown, errDown, errDown, errDown, snooze}, false},
		"others between": {
			"a b c d e f g", []error{errDown, errDown, permanent, snooze, errDown, errDown, errDown}, true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				w.withBreaker(5)
				for i, id := range strings.Fields(tc.ids) {
					w.wantPaused()
					w.answer(always(tc.results[i]))
					w.push(id) // Each call of Process is as a process of its own.
				}
				equal(t, len(w.read(&w.alerts)) == 1, tc.opens)
			})
		})
	}
}

func TestASuccessWritesOnlyToEndFailuresInARow(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.withBreaker(5)
		w.answer(failBad)
		w.run()
		w.send("a", "bad", "b", "c", "d")
		equal(t, w.store.swaps.Load(), int32(2))
	})
}

func TestFailuresInFlightAtTheOpeningSpendNoAttempt(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.withBreaker(2)
		w.settings.MaxRetries = 0
		w.cfg.Workers = 4
		// The last of them fails only when a probe has closed the breaker again.
		takes := map[string]int{"first": 1, "opens": 2, "in flight": 3, "slow": 30}
		w.answer(func(id string) error { return after(time.Duration(takes[id])*time.Second, errDown)(id) })
		w.run()
		w.send("first", "opens", "in flight", "slow")
		w.answer(always(nil))
		sleep(time.Minute)
		equal(t, w.read(&w.letters), []string{"jobs:first exhausted"})
		equal(t, w.read(&w.done), []string{"in flight", "opens", "slow"})
	})
}

func TestAMessageOutlivesItsRetriesWhileFailuresSpread(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		// Each message is out of retries long before the breaker has counted enough keys.
		w.withBreaker(20)
		w.settings.MaxRetries = 1
		w.answer(always(errDown))
		w.run()
		ids := numbered("job", 10)
		for _, id := range ids {
			w.send(id)
			sleep(900 * time.Millisecond)
		}
		w.wantPaused(driver.PausedByBreaker)
		w.answer(always(nil))
		sleep(probePause + 2*time.Second)
		equal(t, w.read(&w.done), ids)
	})
}

func TestBadMessagesStillBecomeDeadLetters(t *testing.T) {
	for _, tc := range []struct{ failures, bad, alerts int }{{20, 1, 0}, {20, 3, 0}, {4, 3, 1}, {1, 1, 1}} {
		t.Run(fmt.Sprint(tc), func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				w.withBreaker(tc.failures)
				w.settings.Breaker.Pause = 2 * time.Second
				w.answer(failBad)
				w.run()
				w.send(numbered("bad", tc.bad)...)
				good := numbered("good", 8)
				for _, id := range good {
					sleep(5 * time.Second)
					w.send(id)
				}
				sleep(5 * time.Second)
				equal(t, len(w.read(&w.letters)), tc.bad)
				equal(t, w.read(&w.done), good)
				equal(t, len(w.read(&w.alerts)), tc.alerts)
			})
		})
	}
}

func TestProbesTakeTurnsAndSpendNoAttempt(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.open("a", "b")
		w.runReplicas(2)
		sleep(4*probePause + probePause/2)
		equal(t, w.takeIDs(), "a b a b")

		// A key that has not failed comes first, although the broker brings the others before it.
		w.send("new")
		sleep(probePause)
		equal(t, w.takeIDs(), "new")

		// With one key left, each probe is for that.
		w.dropMessages(`CAST(body AS TEXT) NOT LIKE '%new%'`)
		sleep(5 * probePause)
		calls := w.takeCalls()
		equal(t, len(calls), 5)
		equal(t, calls[4].attempt, 1)
		equal(t, w.read(&w.letters), []string(nil))
		equal(t, len(w.read(&w.alerts)), 1)
	})
}

func TestAProbeWaitsForAMessageThatProvesSomething(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		equal(t, w.push("done"), []string{"done ack 0s"})
		w.cfg.Lease = 10 * time.Second
		w.open("a", "b")
		w.dropMessages("1 = 1")
		sleep(probePause + 15*time.Second) // The queue is empty for longer than a lease.
		w.answer(always(nil))
		w.send("done", "done")
		w.wantPaused(driver.PausedByBreaker)

		w.answer(always(runtime.Permanent(errDown)))
		w.send("permanent")
		w.answer(always(nil))
		w.send("c")
		sleep(probePause - time.Millisecond)
		equal(t, w.takeIDs(), "permanent")
		sleep(time.Second)
		w.wantPaused()
		equal(t, w.takeIDs(), "c")
	})
}

func TestASlowProbeKeepsItsLease(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.cfg.Lease = 3 * time.Second
		w.open("a", "b")
		w.send("c", "d")
		w.run()
		w.answer(after(30*time.Second, nil))
		sleep(probePause + 29*time.Second)
		equal(t, w.takeIDs(), "c")
		w.answer(always(nil))
		sleep(3 * time.Second)
		equal(t, w.read(&w.done), []string{"a", "b", "c", "d"})
	})
}

func TestAnotherProcessProbesWhenTheProberHasDied(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		stop := w.open("a", "b")
		stop()
		found, err := w.store.Pauses(t.Context(), "")
		ok(t, err)
		leased := found.Records[0]
		leased.NextProbe, leased.State = found.Now.Add(time.Minute), `{"prober":"dead"}`
		_, err = w.store.SwapPause(t.Context(), leased, leased.Version)
		ok(t, err)

		w.answer(always(nil))
		w.run()
		sleep(time.Minute - time.Millisecond)
		equal(t, w.takeIDs(), "")
		sleep(time.Second)
		equal(t, w.read(&w.done), []string{"a", "b"})
	})
}

func TestAShutdownGivesUpTheProbe(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		stop := w.open("a", "b")
		w.dropMessages("1 = 1")
		sleep(probePause + time.Second)
		stop()
		w.answer(always(nil))
		w.run()
		w.send("c")
		w.wantPaused()
	})
}

func TestTheOpeningAlertsEvenIfItsAnswerIsLost(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		var swaps atomic.Int32
		loseSecond := func() error {
			if swaps.Add(1) == 2 {
				return errors.New("the connection broke")
			}
			return nil
		}
		w.store.afterSwap.Store(&loseSecond)
		w.open("a", "b")
		sleep(time.Second)
		equal(t, len(w.read(&w.alerts)), 1)
	})
}

func TestAnOperatorLiftsABreaker(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.open("a", "b")
		w.dropMessages("1 = 1")
		sleep(probePause + time.Second) // The probe now waits for a message.
		w.answer(always(nil))
		w.lift(driver.PausedByBreaker)
		sleep(time.Second)
		w.send("c", "d")
		equal(t, w.read(&w.done), []string{"c", "d"})
	})
}

func TestABreakerThatIsRemovedLeavesNoPause(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		stop := w.open("a", "b")
		stop()
		w.answer(always(nil))
		w.settings.Breaker = runtime.Breaker{}
		w.run()
		sleep(2 * time.Second)
		equal(t, w.read(&w.done), []string{"a", "b"})
		w.wantPaused()

		// During the deploy, an older process opens it again, and is then gone.
		w.withBreaker(2)
		w.answer(always(errDown))
		w.push("c", "d")
		w.answer(always(nil))
		sleep(2 * time.Second)
		w.send("e")
		equal(t, w.read(&w.done), []string{"a", "b", "e"})
		w.wantPaused(driver.PausedByBreaker)
		sleep(probePause + time.Minute)
		w.wantPaused()
	})
}

// A countingBroker is like Cloudflare, where a hand-back loses the failures of a message, or counts as a delivery.
type countingBroker struct {
	driver.Broker
	driver.Subscription
	handBacks atomic.Int32
}

func (*countingBroker) Anonymous() {}

func (b *countingBroker) Subscribe(ctx context.Context, c driver.Consumer) (_ driver.Subscription, err error) {
	b.Subscription, err = b.Broker.Subscribe(ctx, c)
	return b, err
}

func (b *countingBroker) Fetch(ctx context.Context, limit int) ([]*driver.Message, error) {
	msgs, err := b.Subscription.Fetch(ctx, limit)
	for _, msg := range msgs {
		msg.FreeHandBack = false
	}
	return msgs, err
}

func (b *countingBroker) Settle(ctx context.Context, settlements []driver.Settlement) error {
	for _, s := range settlements {
		if s.Action == driver.HandBack {
			b.handBacks.Add(1)
		}
	}
	return b.Subscription.Settle(ctx, settlements)
}

func TestAMessageThatProbesPassOverKeepsItsFailures(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		broker := &countingBroker{Broker: w.store}
		w.cfg.Broker = broker
		w.open("a", "b")
		sleep(2 * time.Second) // The retry of a is now the first that the broker has.
		w.send("c")
		w.answer(always(nil))
		sleep(probePause + 2*time.Second)

		attempts := map[string]int{}
		for _, c := range w.takeCalls() {
			attempts[c.id] = c.attempt
		}
		equal(t, attempts, map[string]int{"a": 2, "b": 1, "c": 1})
		equal(t, broker.handBacks.Load(), int32(0))
	})
}

func TestFailuresInAGroupOpenTheBreaker(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.withBreaker(3)
		w.transactional, w.settings.GroupCommit = true, true
		w.answer(always(errDown))
		ids := numbered("job", 6)
		w.send(ids...)
		w.run()
		w.wantPaused(driver.PausedByBreaker)
		w.answer(always(nil))
		w.takeCalls()
		sleep(probePause + 2*time.Second)
		attempts := map[string]int{}
		for _, c := range w.takeCalls() {
			attempts[c.id] = c.attempt
		}
		equal(t, attempts, map[string]int{ids[0]: 2, ids[1]: 2, ids[2]: 1, ids[3]: 1, ids[4]: 1, ids[5]: 1})
	})
}

func TestABreakerWithBadSettingsIsRefused(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for _, b := range []runtime.Breaker{
			{Failures: 5}, {Pause: time.Second}, {Failures: 1001, Pause: time.Second},
			{Failures: 5, Pause: 25 * time.Hour},
		} {
			w.settings.Breaker = b
			wantError(t, runtime.Run(t.Context(), w.cfg, w.consumer()), "the queue jobs has a breaker, which needs")
		}
	})
}

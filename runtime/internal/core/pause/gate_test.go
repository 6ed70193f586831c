package pause_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/wire"
)

func TestAnIdleRunLooksOnceASecondForAllQueues(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.settings.Breaker = runtime.Breaker{Failures: 5, Pause: time.Second}
		var others []runtime.Consumer
		for _, name := range numbered("queue", 4) {
			queue := &wire.Queue{Name: name, MaxMessageSize: 1000}
			others = append(others, runtime.NewConsumer(queue, w.settings, runtime.External(jobMessage, w.handle)))
		}
		w.run(others...)
		sleep(10 * time.Second)
		equal(t, []int32{w.store.looks.Load(), w.store.swaps.Load()}, []int32{11, 0})

		// Nor does a message that succeeds cost anything.
		w.send(numbered("job", 20)...)
		equal(t, len(w.read(&w.done)), 20)
		equal(t, []int32{w.store.looks.Load(), w.store.swaps.Load()}, []int32{11, 0})
	})
}

func TestAnOperatorsPauseHandsBackWhatHasNotStarted(t *testing.T) {
	// In each case one handler runs for ten seconds, and the other messages wait for something.
	for name, prepare := range map[string]func(*world){
		"a worker": func(*world) {},
		"a slot":   func(w *world) { w.settings.MaxConcurrency, w.settings.MaxBatchSize = 1, 1 },
		"a turn":   func(w *world) { w.cfg.Workers, w.settings.RateInterval = 8, 5*time.Second },
		"its turn in the order": func(w *world) {
			w.queue.Order = &wire.Order{By: []wire.Scalar{wire.ScalarAt(wire.String(), "id")}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				prepare(w)
				w.answer(after(10*time.Second, nil))
				w.runReplicas(2)
				ids := numbered("job", 4)
				w.send(ids...)
				sleep(1500 * time.Millisecond)
				started := len(w.takeCalls())
				if started == 0 || w.leased() <= started {
					t.Fatalf("%d handlers run, and %d messages are leased", started, w.leased())
				}

				w.pause()
				sleep(1100 * time.Millisecond)
				equal(t, w.leased(), started)
				w.run() // It starts while the queue is paused.
				sleep(20 * time.Second)
				equal(t, len(w.read(&w.done)), started)
				equal(t, w.takeIDs(), "")
				equal(t, w.leased(), 0)

				w.answer(always(nil))
				w.lift(driver.PausedByOperator)
				sleep(1100 * time.Millisecond)
				if len(w.takeCalls()) == 0 {
					t.Error("the queue has not resumed")
				}
				sleep(2*w.settings.RateInterval + time.Second)
				equal(t, w.read(&w.done), ids)
				equal(t, []int{w.logged("the queue is paused"), w.logged("a pause has ended")}, []int{3, 3})
				equal(t, w.read(&w.alerts), []string(nil))
			})
		})
	}
}

func TestAPauseHandsBackADuplicateThatWaitsForItsKey(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.cfg.Workers = 2
		w.answer(after(10*time.Second, errDown))
		w.settings.MaxRetries = 1
		w.run()
		w.send("a", "a")
		equal(t, w.leased(), 2)
		w.pause()
		sleep(1100 * time.Millisecond)
		equal(t, w.leased(), 1)
		sleep(20 * time.Second)
		equal(t, w.takeIDs(), "a")
	})
}

// A prefetchingBroker leases whole batches, and returns their messages one by one.
type prefetchingBroker struct {
	driver.Broker
	driver.Subscription
	buffer []*driver.Message
}

func (b *prefetchingBroker) Subscribe(ctx context.Context, c driver.Consumer) (_ driver.Subscription, err error) {
	b.Subscription, err = b.Broker.Subscribe(ctx, c)
	return b, err
}

func (b *prefetchingBroker) Fetch(ctx context.Context, limit int) (msgs []*driver.Message, err error) {
	if len(b.buffer) == 0 {
		b.buffer, err = b.Subscription.Fetch(ctx, limit)
	}
	n := len(b.buffer)
	if ctx.Err() == nil {
		n = min(n, 1)
	}
	msgs, b.buffer = b.buffer[:n], b.buffer[n:]
	return msgs, err
}

func TestAPauseHandsBackWhatTheSubscriptionHasPrefetched(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.cfg.Broker = &prefetchingBroker{Broker: w.store}
		w.answer(after(5*time.Second, nil))
		w.send("a", "b", "c")
		w.run()
		equal(t, w.leased(), 3)
		w.pause()
		sleep(1100 * time.Millisecond)
		equal(t, w.leased(), 1)
	})
}

func TestAPauseHoldsOnlyForItsScopeAndQueue(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for _, other := range [][2]string{{"other", w.queue.Name}, {"", "other"}} {
			_, err := w.tables.Pauses.Pause(t.Context(), other[0], other[1], "")
			ok(t, err)
		}
		w.run()
		w.send("a")
		equal(t, w.takeIDs(), "a")
	})
}

func TestALookThatFailsChangesNothing(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		fail := func() error { return errors.New("the store is down") }
		step := func(id string, looksFail bool, want string) {
			t.Helper()
			w.store.afterLook.Store(nil)
			if looksFail {
				w.store.afterLook.Store(&fail)
			}
			sleep(2 * time.Second)
			w.send(id)
			equal(t, w.takeIDs(), want)
		}

		w.store.afterLook.Store(&fail)
		w.run()
		step("a", true, "") // The queue may be paused, for all that the process knows.
		step("b", false, "a b")
		step("c", true, "c")
		w.pause()
		step("d", false, "")
		step("e", true, "")
		equal(t, w.read(&w.alerts), []string(nil))
		sleep(time.Minute)
		equal(t, w.read(&w.alerts), []string{"qgen: pauses: cannot read the pauses: the store is down"})
	})
}

func TestAThrottlePausesEachReplicaAndSpendsNoAttempt(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.answer(func(string) error {
			if left := 10*time.Second - time.Since(w.start); left > 0 {
				return runtime.Throttle(left, errDown)
			}
			return nil
		})
		w.runReplicas(3)
		w.send("first")
		sleep(time.Second)
		ids := numbered("job", 49)
		w.send(ids...)
		sleep(9*time.Second - time.Millisecond)
		w.wantPaused(driver.PausedByThrottle)
		equal(t, w.takeIDs(), "first")

		sleep(100 * time.Millisecond)
		equal(t, w.read(&w.done), append([]string{"first"}, ids...))
		for _, c := range w.takeCalls() {
			equal(t, c.attempt, 1)
		}
		equal(t, append(w.read(&w.letters), w.read(&w.alerts)...), []string(nil))
	})
}

func TestAThrottleStopsItsOwnProcessAtOnce(t *testing.T) {
	for _, kind := range []string{"external", "transactional", "group"} {
		t.Run(kind, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				w.transactional, w.settings.GroupCommit = kind != "external", kind == "group"
				w.answer(always(runtime.Throttle(time.Hour, errDown)))
				w.send("a", "b", "c")
				w.run()
				sleep(time.Second / 2)
				equal(t, w.takeIDs(), "a")
				equal(t, w.leased(), 0)
			})
		})
	}
}

func TestALaterThrottleOnlyExtendsThePause(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.cfg.Workers = 3
		w.answer(func(id string) error {
			answers := map[string][2]int{"a": {1, 10}, "b": {2, 20}, "c": {3, 1}}
			time.Sleep(time.Duration(answers[id][0]) * time.Second)
			return runtime.Throttle(time.Duration(answers[id][1])*time.Second, errDown)
		})
		w.run()
		w.send("a", "b", "c")
		w.takeCalls()
		w.answer(always(nil))
		sleep(30 * time.Second)
		equal(t, w.takeCalls()[0].at, 22*time.Second)
		equal(t, []int{w.logged("the queue is paused"), w.logged("a pause has ended")}, []int{1, 1})
	})
}

func TestASlowLookDoesNotUndoAThrottle(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.answer(always(runtime.Throttle(time.Hour, errDown)))
		w.run()
		var isSlow atomic.Bool
		slowOnce := func() error {
			if !isSlow.Swap(true) {
				time.Sleep(time.Second / 2)
			}
			return nil
		}
		w.store.afterLook.Store(&slowOnce)
		sleep(time.Second) // A look has now found no pause, and its answer is on its way.
		w.send("a", "b")
		sleep(5 * time.Second)
		equal(t, w.takeIDs(), "a")
	})
}

func TestNoCauseEndsThePauseOfAnother(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.settings.MaxRetries = 5
		w.settings.Breaker = runtime.Breaker{Failures: 2, Pause: 3 * time.Second}
		w.answer(always(errDown))
		w.run()
		w.send("a", "b")
		w.answer(always(runtime.Throttle(20*time.Second, errDown)))
		sleep(4 * time.Second) // The probe is throttled.
		w.pause()
		w.wantPaused(driver.PausedByBreaker, driver.PausedByOperator, driver.PausedByThrottle)
		w.answer(always(nil))
		w.takeCalls()

		w.lift(driver.PausedByOperator)
		sleep(10 * time.Second)
		equal(t, w.takeIDs(), "")
		w.pause()
		sleep(20 * time.Second)
		w.wantPaused(driver.PausedByBreaker, driver.PausedByOperator)
		equal(t, w.takeIDs(), "")

		w.lift(driver.PausedByOperator)
		sleep(2 * time.Second)
		w.wantPaused()
		equal(t, w.read(&w.done), []string{"a", "b"})
	})
}

// An expiringBroker is a broker that is no store, and so may delete a message after the queue's retention.
type expiringBroker struct{ driver.Broker }

func TestAPauseThatNearsTheRetentionAlertsOnce(t *testing.T) {
	for _, expires := range []bool{true, false} {
		t.Run(map[bool]string{true: "another broker", false: "the store"}[expires], func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				w.queue.Retention = 40 * time.Second
				if expires {
					w.cfg.Broker = expiringBroker{w.store}
				}
				w.pause()
				w.runReplicas(2)
				sleep(29 * time.Second)
				equal(t, w.read(&w.alerts), []string(nil))
				sleep(5 * time.Second)
				alerts := w.read(&w.alerts)
				if !expires {
					equal(t, alerts, []string(nil))
				} else if len(alerts) != 1 || !strings.Contains(alerts[0], "deletes a message after 40s") {
					t.Errorf("the alerts are %q", alerts)
				}
			})
		})
	}
}

// An oldStore has only the interfaces that each store must have.
type oldStore struct{ driver.Store }

// A storeWithOldTables has the interfaces, and cannot keep pauses.
type storeWithOldTables struct{ *store }

func (storeWithOldTables) CheckPauses() error { return errors.New("the tables are at version 1") }

func TestAStoreWithoutPausesIsRefused(t *testing.T) {
	for why, wrap := range map[string]func(*store) driver.Store{
		"does not implement driver.PauseKeeper": func(s *store) driver.Store { return oldStore{s} },
		"the tables are at version 1":           func(s *store) driver.Store { return storeWithOldTables{s} },
	} {
		t.Run(why, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				w.cfg.Store = wrap(w.store)
				w.answer(always(runtime.Throttle(time.Hour, errDown)))
				w.run()
				w.send("a", "b")
				equal(t, w.takeIDs(), "a b")
				equal(t, w.store.looks.Load(), int32(0))
				if alerts := w.read(&w.alerts); len(alerts) != 1 || !strings.Contains(alerts[0], why) {
					t.Errorf("the alerts are %q", alerts)
				}

				w.settings.Breaker = runtime.Breaker{Failures: 5, Pause: time.Second}
				wantError(t, runtime.Run(t.Context(), w.cfg, w.consumer()), why)
			})
		})
	}
}

// A slowSlots is a store in which a request for a slot takes a second, and arrives even if its caller has given up.
type slowSlots struct{ *store }

func (s slowSlots) TakeSlot(ctx context.Context, slot driver.Slot) (bool, error) {
	answer := make(chan bool, 1)
	time.AfterFunc(time.Second, func() {
		taken, _ := s.store.TakeSlot(context.WithoutCancel(ctx), slot)
		answer <- taken
	})
	select {
	case taken := <-answer:
		return taken, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func TestAPauseDuringARequestForASlotLeavesTheSlotFree(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.cfg.Store = slowSlots{w.store}
		w.settings.MaxConcurrency = 1
		w.run()
		sleep(time.Second / 2)
		w.send("a")
		w.pause()
		sleep(2 * time.Second)
		equal(t, w.takeIDs(), "")

		w.lift(driver.PausedByOperator)
		sleep(5 * time.Second)
		equal(t, w.takeIDs(), "a")
	})
}

func TestShortThrottlesThatNearTheRetentionAlert(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.queue.Retention = 40 * time.Second
		w.cfg.Broker = &countingBroker{Broker: w.store}
		w.settings.MaxBatchSize = 1
		w.answer(after(time.Second, runtime.Throttle(2*time.Second, errDown)))
		w.send(numbered("job", 20)...)
		w.run()
		sleep(29 * time.Second)
		equal(t, w.read(&w.alerts), []string(nil))
		sleep(10 * time.Second)
		alerts := w.read(&w.alerts)
		if len(alerts) != 1 || !strings.Contains(alerts[0], "deletes a message after 40s") {
			t.Errorf("the alerts are %q", alerts)
		}
	})
}

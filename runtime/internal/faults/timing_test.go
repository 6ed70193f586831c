package faults_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// These tests control the timing of each call of an adapter, on the simulated clock of package synctest.

func TestALeaseIsCountedFromItsRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var renewals atomic.Int32
		var cancelledAfter time.Duration
		hook := func(method, _ string) error {
			if method == "Renew" && renewals.Add(1) > 1 {
				return errPlanned
			}
			time.Sleep(10 * time.Second) // the reply is slow
			return nil
		}
		handle := func(ctx context.Context, _ order, _ runtime.Delivery) error {
			<-ctx.Done()
			cancelledAfter = time.Since(start)
			return ctx.Err()
		}

		runFor(t, time.Hour, newScriptedBroker("1"), hook, external("orders", withRetries(), handle))

		// The only renewal that succeeded was requested 20 seconds after the claim, and lasts a minute from then.
		equal(t, cancelledAfter, 80*time.Second)
	})
}

func TestALostReplyBlocksNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lost, handled atomic.Bool
		hook := func(method, _ string) error {
			if method == "TakeSlot" && !lost.Swap(true) {
				return errPlanned
			}
			return nil
		}
		handle := func(context.Context, order, runtime.Delivery) error {
			handled.Store(true)
			return nil
		}
		settings := withRetries()
		settings.MaxConcurrency = 1

		runFor(t, 10*time.Second, newScriptedBroker("1"), hook, external("orders", settings, handle))
		equal(t, handled.Load(), true)
	})
}

func TestNoExtensionArrivesAfterARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := make(chan string, 10)
		b := newScriptedBroker("1")
		b.extend = func() {
			time.Sleep(5 * time.Second) // the request is slow
			events <- "extension"
		}
		b.settle = func(driver.Settlement) error {
			events <- "retry"
			return nil
		}
		handle := func(context.Context, order, runtime.Delivery) error {
			time.Sleep(21 * time.Second) // fails one second after the first extension was requested
			return errPlanned
		}

		runFor(t, time.Minute, b, noFault, external("orders", withRetries(), handle))
		equal(t, len(events), 2)
		equal(t, <-events, "extension")
		equal(t, <-events, "retry")
	})
}

func TestAnUnmarkedErrorOfOneMessageHoldsUpNoOther(t *testing.T) {
	for _, failing := range []string{"Acquire", "Settle"} {
		t.Run(failing, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var acks atomic.Int32
				b := newScriptedBroker("odd")
				b.settle = func(s driver.Settlement) error {
					if s.Message.ID == "odd" && failing == "Settle" {
						return errPlanned
					}
					if s.Action == driver.Ack {
						acks.Add(1)
					}
					return nil
				}

				hook := func(method, key string) error {
					if method == failing && key == "orders:odd" {
						return errPlanned
					}
					return nil
				}

				go func() {
					for _, id := range numbered("", 40) {
						time.Sleep(time.Second)
						b.deliver(id)
					}
				}()

				log := runFor(t, 50*time.Second, b, hook, external("orders", withRetries(), succeed))
				equal(t, int(acks.Load()), 40)
				equal(t, strings.Count(log, "level=ERROR"), 1)
			})
		})
	}
}

func TestCopiesThatCannotBeHandedBackAllGetAWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const copies = 400
		b := newScriptedBroker()
		var settled atomic.Int32
		b.settle = func(s driver.Settlement) error {
			if s.Action != driver.HandBack {
				settled.Add(1)
			}
			return nil
		}
		b.messages = make(chan *driver.Message, copies)
		for _, id := range numbered("", copies) {
			b.messages <- &driver.Message{ID: id, Body: []byte(`{"id":"hot"}`), Attempt: 1}
		}
		handle := func(context.Context, order, runtime.Delivery) error {
			time.Sleep(time.Second)
			return errPlanned
		}

		runFor(t, time.Hour, b, noFault, external("orders", withRetries(), handle))
		equal(t, int(settled.Load()), copies)
	})
}

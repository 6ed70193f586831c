package faults_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// These tests time each call of an adapter, on the clock of package synctest. Their stand-ins mark no
// error with its kind, like an adapter that was written for the first release.

// A scriptedBroker delivers what is put in its channel.
type scriptedBroker struct {
	driver.Broker
	messages chan *driver.Message
	extend   func()
	settle   func(driver.Settlement) error
}

func newScriptedBroker(ids ...string) *scriptedBroker {
	b := &scriptedBroker{
		messages: make(chan *driver.Message, 100),
		extend:   func() {},
		settle:   func(driver.Settlement) error { return nil },
	}
	for _, id := range ids {
		b.deliver(id)
	}
	return b
}

func (b *scriptedBroker) deliver(id string) {
	b.messages <- &driver.Message{ID: id, Body: []byte(`{"id":"` + id + `"}`), Attempt: 1, FreeHandBack: true}
}

func (b *scriptedBroker) Subscribe(context.Context, driver.Consumer) (driver.Subscription, error) {
	return b, nil
}

func (b *scriptedBroker) Close() error { return nil }

func (b *scriptedBroker) Fetch(ctx context.Context, _ int) ([]*driver.Message, error) {
	select {
	case msg := <-b.messages:
		return []*driver.Message{msg}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (b *scriptedBroker) Extend(context.Context, []*driver.Message) error {
	b.extend()
	return nil
}

func (b *scriptedBroker) Settle(_ context.Context, settlements []driver.Settlement) (err error) {
	for _, s := range settlements {
		err = errors.Join(err, b.settle(s))
	}
	return err
}

// A scriptedStore lets every bid win. Its hook is called with the name of a method and the key.
type scriptedStore struct {
	driver.Store
	hook      func(method, key string) error
	slotToken atomic.Pointer[string]
}

func (s *scriptedStore) Lookup(context.Context, string, string) (driver.Claim, error) {
	return driver.Claim{}, nil
}

func (s *scriptedStore) Acquire(_ context.Context, b driver.Bid) (bool, error) {
	return true, s.hook("Acquire", b.Key)
}

func (s *scriptedStore) Renew(_ context.Context, b driver.Bid) (bool, error) {
	return true, s.hook("Renew", b.Key)
}

func (s *scriptedStore) Release(context.Context, driver.Bid) error { return nil }

func (s *scriptedStore) Complete(context.Context, driver.Bid, driver.Route, func(driver.Tx) error) (bool, error) {
	return true, nil
}

func (s *scriptedStore) TakeSlot(_ context.Context, slot driver.Slot) (bool, error) {
	return s.slotToken.CompareAndSwap(nil, &slot.Token), s.hook("TakeSlot", "")
}

func (s *scriptedStore) KeepSlot(_ context.Context, slot driver.Slot) (bool, error) {
	token := s.slotToken.Load()
	return token != nil && *token == slot.Token, nil
}

func (s *scriptedStore) Outbox(context.Context, string, time.Duration) (driver.Subscription, error) {
	return newScriptedBroker(), nil
}

// runFor consumes with a lease of a minute, and returns the log.
func runFor(t *testing.T, d time.Duration, b *scriptedBroker, hook func(method, key string) error, c runtime.Consumer) string {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	var log logBook
	cfg := runtime.Config{Broker: b, Store: &scriptedStore{hook: hook}, Logger: slog.New(slog.NewTextHandler(&log, nil))}
	ok(t, runtime.Run(ctx, cfg, c))
	time.Sleep(time.Hour) // lets the runtime's timers end
	return log.text()
}

func noFault(string, string) error { return nil }

func withRetries() runtime.Settings {
	settings := noRetries()
	settings.MaxRetries, settings.Timeout = 5, time.Hour
	return settings
}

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
		runFor(t, time.Hour, newScriptedBroker("1"), hook, external("orders", withRetries(), func(ctx context.Context, _ order, _ runtime.Delivery) error {
			<-ctx.Done()
			cancelledAfter = time.Since(start)
			return ctx.Err()
		}))
		// The only renewal was requested a third of a lease after the claim.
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
		settings := withRetries()
		settings.MaxConcurrency = 1
		runFor(t, 10*time.Second, newScriptedBroker("1"), hook, external("orders", settings, func(context.Context, order, runtime.Delivery) error {
			handled.Store(true)
			return nil
		}))
		equal(t, handled.Load(), true)
	})
}

func TestNoExtensionLandsAfterARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := make(chan string, 10)
		b := newScriptedBroker("1")
		b.extend = func() {
			time.Sleep(5 * time.Second) // on its way
			events <- "extension"
		}
		b.settle = func(driver.Settlement) error { events <- "retry"; return nil }
		runFor(t, time.Minute, b, noFault, external("orders", withRetries(), func(context.Context, order, runtime.Delivery) error {
			time.Sleep(21 * time.Second) // a second after the first extension has set out
			return errPlanned
		}))
		equal(t, []any{len(events), <-events, <-events}, []any{2, "extension", "retry"})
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
				log := runFor(t, 50*time.Second, b, hook, external("orders", withRetries(), func(context.Context, order, runtime.Delivery) error {
					return nil
				}))
				equal(t, []int{int(acks.Load()), strings.Count(log, "level=ERROR")}, []int{40, 1})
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
		runFor(t, time.Hour, b, noFault, external("orders", withRetries(), func(context.Context, order, runtime.Delivery) error {
			time.Sleep(time.Second)
			return errPlanned
		}))
		equal(t, int(settled.Load()), copies)
	})
}

package faults_test

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// This file has a fake broker and a fake store, with which a test decides how long each call takes and whether it
// fails. They mark no error with its kind, like an adapter that was written for the first release.

// A scriptedBroker delivers the messages in its channel, one at a time. It calls its hooks from Extend and Settle.
type scriptedBroker struct {
	driver.Broker // nil, so that a call of any other method panics
	messages      chan *driver.Message
	extend        func()
	settle        func(driver.Settlement) error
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

// A scriptedStore lets every bid win, and has one slot. Some methods call its hook, and return the hook's error.
type scriptedStore struct {
	driver.Store // nil, so that a call of any other method panics
	hook         func(method, key string) error
	slotToken    atomic.Pointer[string]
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

// runFor consumes for the time d, with the default lease of a minute, and returns the log. Call it in a synctest
// bubble, where time is simulated.
func runFor(
	t *testing.T, d time.Duration, b *scriptedBroker, hook func(method, key string) error, c runtime.Consumer,
) string {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()

	var log logBuffer
	logger := slog.New(slog.NewTextHandler(&log, nil))
	cfg := runtime.Config{Broker: b, Store: &scriptedStore{hook: hook}, Logger: logger}
	ok(t, runtime.Run(ctx, cfg, c))
	time.Sleep(time.Hour) // lets the runtime's timers end
	return log.text()
}

func noFault(string, string) error { return nil }

// succeed is an external handler that does nothing.
func succeed(context.Context, order, runtime.Delivery) error { return nil }

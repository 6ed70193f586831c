package faults_test

import (
	"context"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// A lateStore's first request for a claim is on its way for a while. If the caller gives up on it, it
// arrives all the same, just after the caller's release.
type lateStore struct {
	driver.Store
	onItsWay func(ctx context.Context) error
	late     *driver.Bid
}

func (s *lateStore) Acquire(ctx context.Context, b driver.Bid) (bool, error) {
	if onItsWay := s.onItsWay; onItsWay != nil {
		s.onItsWay = nil
		if err := onItsWay(ctx); err != nil {
			s.late = &b
			return false, err
		}
	}
	return s.Store.Acquire(ctx, b)
}

func (s *lateStore) Release(ctx context.Context, b driver.Bid) error {
	err := s.Store.Release(ctx, b)
	if late := s.late; late != nil && err == nil {
		s.late = nil
		_, err = s.Store.Acquire(ctx, *late)
	}
	return err
}

func TestAClaimThatArrivesLateMakesNoDoubt(t *testing.T) {
	onEach(t, "cut shutdown", func(t *testing.T, fault string) {
		s := newService(t, "sqlite", ":memory:")
		hold := noRetries()
		hold.HoldInDoubt = true
		consumer := external("payouts", hold, commit)
		store := &lateStore{Store: s.db, onItsWay: func(context.Context) error { return errPlanned }}
		s.cfg.Store, s.cfg.Lease = store, 2*time.Second
		s.send("payouts", "1")
		if fault == "shutdown" {
			running, shutDown := context.WithTimeout(t.Context(), hung)
			defer shutDown()
			store.onItsWay = func(ctx context.Context) error {
				shutDown()
				return ctx.Err()
			}
			ok(t, runtime.Run(running, s.cfg, consumer))
		}
		s.run(consumer)
		s.awaitCount("qgen_messages", 0)
		equal(t, []any{s.letters(), s.count("effects")}, []any{[]string(nil), 1})
	})
}

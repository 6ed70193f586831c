package faults_test

import (
	"context"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// A lateStore delays the first call of Acquire. If that call fails for the caller, the request still reaches the
// store, just after the caller has released the claim.
type lateStore struct {
	driver.Store
	inTransit func(ctx context.Context) error // runs during the first Acquire, whose error it decides
	late      *driver.Bid                     // the request that has yet to arrive
}

func (s *lateStore) Acquire(ctx context.Context, b driver.Bid) (bool, error) {
	if inTransit := s.inTransit; inTransit != nil {
		s.inTransit = nil
		if err := inTransit(ctx); err != nil {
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

func TestAClaimThatArrivesLateLeavesNothingInDoubt(t *testing.T) {
	onEach(t, "cut shutdown", func(t *testing.T, fault string) {
		s := newService(t, "sqlite", ":memory:")
		hold := noRetries()
		hold.HoldInDoubt = true
		consumer := external("payouts", hold, commitEffect)
		store := &lateStore{Store: s.db, inTransit: func(context.Context) error { return errPlanned }}
		s.cfg.Store = store
		s.cfg.Lease = 2 * time.Second
		s.send("payouts", "1")
		if fault == "shutdown" {
			running, shutDown := context.WithTimeout(t.Context(), maxWait)
			defer shutDown()
			store.inTransit = func(ctx context.Context) error {
				shutDown()
				return ctx.Err()
			}
			ok(t, runtime.Run(running, s.cfg, consumer))
		}

		s.run(consumer)
		s.awaitCount("qgen_messages", 0)
		s.wantNoDeadLetters()
		equal(t, s.count("effects"), 1)
	})
}

package faults_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// An unreadyStore is a store that a test can declare unable to renew leases.
type unreadyStore struct {
	driver.Store
	unready atomic.Bool
}

func (s *unreadyStore) Attach(context.Context, driver.Route, []driver.Queue) (driver.Attachment, error) {
	return s, nil
}

func (s *unreadyStore) Ready(context.Context) error {
	if s.unready.Load() {
		return driver.Mark(errPlanned, driver.ErrUnavailable)
	}
	return nil
}

func (s *unreadyStore) Close() error { return nil }

func TestAFetchedEffectDoesNotStartWhileItsClaimCouldNotBeRenewed(t *testing.T) {
	t.Parallel()
	s := newService(t, "sqlite", emptyDSN(t, "sqlite"))
	store := &unreadyStore{Store: s.db}
	s.cfg.Store = store
	s.cfg.Workers = 1
	s.send("payouts", "1", "2")

	// Both are fetched at once. The store fails while the first one runs.
	var calls, callsWhileUnready atomic.Int32
	s.run(external("payouts", noRetries(), func(context.Context, order, runtime.Delivery) error {
		if store.unready.Load() {
			callsWhileUnready.Add(1)
		}
		store.unready.Store(calls.Add(1) == 1)
		return nil
	}))
	s.awaitLog("cannot prepare the store")
	store.unready.Store(false)
	s.awaitCount("qgen_messages", 0)
	equal(t, callsWhileUnready.Load(), int32(0))
}

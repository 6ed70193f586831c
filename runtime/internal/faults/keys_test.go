package faults_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

func TestCopiesOfASlowKeyTakeNoWorker(t *testing.T) {
	onEach(t, "postgres mysql postgres,jetstream sqlite,jetstream,external", func(t *testing.T, kind string) {
		traits := strings.Split(kind, ",")
		s := newService(t, traits[0], emptyDSN(t, traits[0]))
		if slices.Contains(traits, "jetstream") {
			s.useJetStream()
		}
		released, release := gate(t)
		waitIfHot := func(msg order) {
			if msg.ID == "hot" {
				<-released
			}
		}
		settings := noRetries()
		settings.Timeout = time.Hour
		settings.MaxBatchSize = 100
		consumer := consumerAfter(waitIfHot, "orders", settings, slices.Contains(traits, "external"))

		s.send("orders", slices.Repeat([]string{"hot"}, 600)...) // more than the 256 that may wait in one process
		s.send("orders", numbered("", 20)...)
		stop := s.run(consumer)
		s.awaitCount("effects", 20)

		release()
		s.awaitCount("effects", 21)
		s.awaitCount("qgen_messages", 0)
		stop()
		s.wantNoDeadLetters()
		equal(t, s.count("effects"), 21)
	})
}

func TestKeysInAnotherProcessesTransactionsTakeNoWorker(t *testing.T) {
	onEach(t, "postgres mysql", func(t *testing.T, kind string) {
		dsn := emptyDSN(t, kind)
		holder := newService(t, kind, dsn)
		waiter := newService(t, kind, dsn)
		holder.cfg.Workers = 2
		waiter.cfg.Workers = 2

		released, release := gate(t)
		started := make(chan struct{}, 2)
		settings := noRetries()
		settings.Timeout = time.Hour
		settings.MaxBatchSize = 1

		holder.send("orders", "a", "b")
		handle := func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
			started <- struct{}{}
			<-released
			return writeEffect(ctx, tx, msg, d)
		}
		holder.run(transactional("orders", settings, handle))
		await(t, started)
		await(t, started)

		holder.send("orders", "a", "b", "a", "b", "c")
		waiter.run(transactional("orders", settings, writeEffect))
		waiter.awaitCount("effects", 1)
		release()
		waiter.awaitCount("qgen_messages", 0)
		waiter.wantNoDeadLetters()
		equal(t, waiter.count("effects"), 3)
	})
}

func TestAnAbandonedHandlerKeepsItsKeyAndItsSlot(t *testing.T) {
	onEach(t, "transactional external", func(t *testing.T, effect string) {
		dsn := emptyDSN(t, "sqlite")
		s := newService(t, "sqlite", dsn)
		released, release := gate(t)
		var calls atomic.Int32
		hang := func(msg order) {
			if msg.ID == "hangs" {
				calls.Add(1)
				<-released
			}
		}
		settings := noRetries()
		settings.Timeout = time.Second
		settings.MaxRetries = 5
		settings.MaxConcurrency = 2
		consumer := consumerAfter(hang, "orders", settings, effect == "external")

		s.send("orders", "hangs")
		s.run(consumer)
		s.awaitLog("it has not returned")
		s.awaitCount("qgen_messages WHERE last_error IS NOT NULL", 1)
		s.send("orders", numbered("", 5)...) // these queue up behind the retry, which is already due
		s.awaitCount("effects", 5)
		equal(t, calls.Load(), int32(1))
		s.awaitCount("qgen_slots WHERE token <> ''", 1)
		s.awaitLog("a handler ignores the end of its context")

		release()
		s.awaitCount("qgen_messages", 0)
		s.awaitCount("qgen_slots WHERE token <> ''", 0)
		s.wantNoDeadLetters()
		equal(t, s.count("effects WHERE label = 'hangs'"), 1)
	})
}

// A storeThatCannotComplete fails each attempt to mark a key as done.
type storeThatCannotComplete struct{ driver.Store }

func (storeThatCannotComplete) Complete(
	context.Context, driver.Bid, driver.Route, func(driver.Tx) error,
) (bool, error) {
	return false, driver.Mark(errPlanned, driver.ErrMisconfigured)
}

func TestAnAbandonedHandlerFreesItsSlotEvenIfItsResultCannotBeRecorded(t *testing.T) {
	t.Parallel()
	s := newService(t, "sqlite", ":memory:")
	s.cfg.Store = storeThatCannotComplete{s.db}
	released, release := gate(t)
	settings := noRetries()
	settings.Timeout = 10 * time.Millisecond
	settings.MaxConcurrency = 1

	s.send("orders", "hangs")
	s.run(external("orders", settings, func(context.Context, order, runtime.Delivery) error {
		<-released
		return nil
	}))
	s.awaitLog("a handler ignores the end of its context")
	release()

	s.awaitLog("cannot mark a key as done")
	equal(t, s.count("qgen_slots WHERE token <> ''"), 0)
}

func TestCommitKeepsTheAnswerAfterTheHandlersTimeout(t *testing.T) {
	onEach(t, "sqlite postgres mysql", func(t *testing.T, kind string) {
		s := newService(t, kind, emptyDSN(t, kind))
		settings := noRetries()
		settings.Timeout = 10 * time.Millisecond
		settings.HoldInDoubt = true
		s.send("payouts", "1")
		s.run(external("payouts", settings, func(ctx context.Context, msg order, d runtime.Delivery) error {
			<-ctx.Done() // The provider answers just as the timeout ends.
			return d.Commit(ctx, func(tx runtime.Tx) error {
				if err := tx.GetContext(ctx, new(int), "SELECT COUNT(*) FROM effects"); err != nil {
					return err
				}
				if err := sendVia(ctx, tx, "receipts", msg.ID); err != nil {
					return err
				}
				return writeEffect(ctx, tx, msg, d)
			})
		}))

		s.awaitCount("qgen_messages WHERE queue = 'payouts'", 0)
		s.wantNoDeadLetters()
		equal(t, s.count("effects"), 1)
		equal(t, s.count("qgen_messages"), 1)
	})
}

func TestSlowCommitsStarveNoOtherLease(t *testing.T) {
	t.Parallel()
	s := newService(t, "postgres", emptyDSN(t, "postgres"))
	s.cfg.Lease = 3 * time.Second
	hold := noRetries()
	hold.HoldInDoubt = true
	released, release := gate(t)
	s.send("slow", numbered("slow", 8)...)
	s.send("payouts", numbered("", 4)...)
	s.run(
		external("slow", noRetries(), func(ctx context.Context, msg order, d runtime.Delivery) error {
			return d.Commit(ctx, func(tx runtime.Tx) error {
				<-released
				return writeEffect(ctx, tx, msg, d)
			})
		}),
		external("payouts", hold, func(ctx context.Context, msg order, d runtime.Delivery) error {
			select {
			case <-time.After(2 * s.cfg.Lease): // the call to the provider
				return commitEffect(ctx, msg, d)
			case <-ctx.Done():
				return ctx.Err()
			}
		}))

	s.awaitCount("qgen_processed_messages WHERE state = 'done'", 4)
	release()
	s.awaitCount("qgen_messages", 0)
	s.wantNoDeadLetters()
	equal(t, s.count("effects"), 12)
}

package faults_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/jetstream"
)

func (s *service) useJetStream() {
	url, prefix := testserver.NATS(s.t)
	broker, err := jetstream.Open(s.t.Context(), url, jetstream.WithQueueNames(func(q string) string { return prefix + q }))
	ok(s.t, err)
	s.t.Cleanup(func() { ok(s.t, broker.Close()) })
	s.cfg.Broker = broker
}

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
		settings.Timeout, settings.MaxBatchSize = time.Hour, 100
		consumer := transactional("orders", settings, func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
			waitIfHot(msg)
			return record(ctx, tx, msg, d)
		})
		if slices.Contains(traits, "external") {
			consumer = external("orders", settings, func(ctx context.Context, msg order, d runtime.Delivery) error {
				waitIfHot(msg)
				return commit(ctx, msg, d)
			})
		}
		s.send("orders", slices.Repeat([]string{"hot"}, 600)...) // more than may wait in one process
		s.send("orders", numbered("", 20)...)
		stop := s.run(consumer)
		s.awaitCount("effects", 20)
		release()
		s.awaitCount("effects", 21)
		s.awaitCount("qgen_messages", 0)
		stop()
		equal(t, []any{s.letters(), s.count("effects")}, []any{[]string(nil), 21})
	})
}

func TestKeysInAnotherProcessesTransactionsTakeNoWorker(t *testing.T) {
	onEach(t, "postgres mysql", func(t *testing.T, kind string) {
		dsn := emptyDSN(t, kind)
		holder, waiter := newService(t, kind, dsn), newService(t, kind, dsn)
		holder.cfg.Workers, waiter.cfg.Workers = 2, 2
		released, release := gate(t)
		started := make(chan struct{}, 2)
		settings := noRetries()
		settings.Timeout, settings.MaxBatchSize = time.Hour, 1
		holder.send("orders", "a", "b")
		holder.run(transactional("orders", settings, func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
			started <- struct{}{}
			<-released
			return record(ctx, tx, msg, d)
		}))
		await(t, started)
		await(t, started)
		holder.send("orders", "a", "b", "a", "b", "c")
		waiter.run(transactional("orders", settings, record))
		waiter.awaitCount("effects", 1)
		release()
		waiter.awaitCount("qgen_messages", 0)
		equal(t, []any{waiter.letters(), waiter.count("effects")}, []any{[]string(nil), 3})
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
		settings.Timeout, settings.MaxRetries, settings.MaxConcurrency = time.Second, 5, 2
		consumer := external("orders", settings, func(ctx context.Context, msg order, d runtime.Delivery) error {
			hang(msg)
			return commit(ctx, msg, d)
		})
		if effect == "transactional" {
			consumer = transactional("orders", settings, func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
				hang(msg)
				return record(ctx, tx, msg, d)
			})
		}
		s.send("orders", "hangs")
		s.run(consumer)
		s.awaitLog("it has not returned")
		s.awaitCount("qgen_messages WHERE last_error IS NOT NULL", 1)
		s.send("orders", numbered("", 5)...) // behind the retry, which is due
		s.awaitCount("effects", 5)
		equal(t, calls.Load(), int32(1))
		s.awaitCount("qgen_slots WHERE token <> ''", 1)
		s.awaitLog("a handler ignores the end of its context")

		release()
		s.awaitCount("qgen_messages", 0)
		s.awaitCount("qgen_slots WHERE token <> ''", 0)
		equal(t, []any{s.letters(), s.count("effects WHERE label = 'hangs'")}, []any{[]string(nil), 1})
	})
}

func TestCommitKeepsTheAnswerAfterTheHandlersTimeout(t *testing.T) {
	onEach(t, "sqlite postgres mysql", func(t *testing.T, kind string) {
		s := newService(t, kind, emptyDSN(t, kind))
		settings := noRetries()
		settings.Timeout, settings.HoldInDoubt = 10*time.Millisecond, true
		s.send("payouts", "1")
		s.run(external("payouts", settings, func(ctx context.Context, msg order, d runtime.Delivery) error {
			<-ctx.Done() // the provider answers just then
			return d.Commit(ctx, func(tx runtime.Tx) error {
				if err := tx.GetContext(ctx, new(int), "SELECT COUNT(*) FROM effects"); err != nil {
					return err
				}
				if err := sendVia(ctx, tx, "receipts", msg.ID); err != nil {
					return err
				}
				return record(ctx, tx, msg, d)
			})
		}))
		s.awaitCount("qgen_messages WHERE queue = 'payouts'", 0)
		equal(t, []any{s.letters(), s.count("effects"), s.count("qgen_messages")}, []any{[]string(nil), 1, 1})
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
				return record(ctx, tx, msg, d)
			})
		}),
		external("payouts", hold, func(ctx context.Context, msg order, d runtime.Delivery) error {
			select {
			case <-time.After(2 * s.cfg.Lease): // the provider's work
				return commit(ctx, msg, d)
			case <-ctx.Done():
				return ctx.Err()
			}
		}))
	s.awaitCount("qgen_processed_messages WHERE state = 'done'", 4)
	release()
	s.awaitCount("qgen_messages", 0)
	equal(t, []any{s.letters(), s.count("effects")}, []any{[]string(nil), 12})
}

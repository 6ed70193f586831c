package faults_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/postgres"
	"github.com/qgen-go/qgen/runtime/wire"
)

var reminders = &wire.Queue{
	Name: "reminders", Retention: time.Hour, MaxMessageSize: 127_000,
	Cancellable: true, Messages: []wire.KeyReader{orderMessage},
}

func remind(ctx context.Context, s runtime.Sender, when runtime.SendOption, ids ...string) error {
	var msgs []order
	for _, id := range ids {
		msgs = append(msgs, order{id})
	}
	return runtime.SendBatch(ctx, s, reminders, orderMessage, msgs, []runtime.SendOption{when})
}

func cancelled(t *testing.T, s runtime.Sender, id string) bool {
	t.Helper()
	removed, err := runtime.Cancel(t.Context(), s, reminders, orderMessage, order{id})
	ok(t, err)
	return removed
}

func remindersConsumer(s runtime.Settings, handle txHandler) runtime.Consumer {
	return runtime.NewConsumer(reminders, s, runtime.Transactional(orderMessage, handle))
}

// serviceOfKind returns a service on an empty database. Its broker is JetStream if kind ends in ",jetstream".
func serviceOfKind(t *testing.T, kind string) *service {
	kind, viaJetStream := strings.CutSuffix(kind, ",jetstream")
	s := newService(t, kind, emptyDSN(t, kind))
	if viaJetStream {
		s.useJetStream()
	}
	return s
}

func (s *service) effectLabels() (labels []string) {
	ok(s.t, s.db.Pool().SelectContext(s.t.Context(), &labels, "SELECT label FROM effects"))
	return labels
}

// Each message is cancelled at about the time at which it becomes due, half of them in the application's transaction.
func TestACancelRacesTheFetchAndTheRelay(t *testing.T) {
	const kinds = "sqlite postgres mysql sqlite,jetstream postgres,jetstream mysql,jetstream"
	onEach(t, kinds, func(t *testing.T, kind string) {
		s := serviceOfKind(t, kind)
		s.run(remindersConsumer(noRetries(), writeEffect))
		ok(t, remind(t.Context(), s.cfg, runtime.Delay(time.Millisecond), "first"))
		s.awaitCount("effects", 1)

		const senders, rounds, perRound = 3, 8, 4
		var mu sync.Mutex
		all, removed := []string{"first"}, []string{}
		var wg sync.WaitGroup
		for sender := range senders {
			wg.Go(func() {
				for round := range rounds {
					ids := numbered(fmt.Sprintf("%d-%d-", sender, round), perRound)
					delay := runtime.Delay(time.Duration(1+round) * time.Millisecond)
					if err := remind(t.Context(), s.cfg, delay, ids...); err != nil {
						t.Error(err)
					}
					for i, id := range ids {
						wasRemoved, err := s.cancel(id, i%2 == 0)
						if err != nil {
							t.Error(err)
						}
						mu.Lock()
						all = append(all, id)
						if wasRemoved {
							removed = append(removed, id)
						}
						mu.Unlock()
					}
				}
			})
		}
		wg.Wait()

		t.Logf("%d of %d were removed", len(removed), len(all))
		s.awaitCount("qgen_messages", 0)
		eventually(t, func() string { return "a key has neither run nor been removed" }, func() bool {
			return s.count("effects") >= len(all)-len(removed)
		})
		equal(t, slices.Sorted(slices.Values(append(s.effectLabels(), removed...))), slices.Sorted(slices.Values(all)))
		s.awaitCount("qgen_cancellable", 0)
	})
}

func (s *service) cancel(id string, inTx bool) (bool, error) {
	ctx := s.t.Context()
	if !inTx {
		return runtime.Cancel(ctx, s.cfg, reminders, orderMessage, order{id})
	}
	tx, err := s.db.Pool().BeginTx(ctx, nil)
	if err != nil {
		return false, err
	}
	removed, err := runtime.Cancel(ctx, s.cfg.Sender(tx), reminders, orderMessage, order{id})
	return removed, errors.Join(err, tx.Commit())
}

// This is the race with its order fixed: the message is due, and the cancel has not yet committed.
func TestAFetchPassesOverAMessageThatIsBeingCancelled(t *testing.T) {
	onEach(t, "postgres mysql", func(t *testing.T, kind string) {
		s := serviceOfKind(t, kind)
		ok(t, remind(t.Context(), s.cfg, runtime.Delay(time.Millisecond), "committed", "rolled back", "other"))
		committed, rolledBack := s.db.Pool().MustBegin(), s.db.Pool().MustBegin()
		equal(t, cancelled(t, s.cfg.Sender(committed), "committed"), true)
		equal(t, cancelled(t, s.cfg.Sender(rolledBack), "rolled back"), true)

		s.run(remindersConsumer(noRetries(), writeEffect))
		s.awaitCount("qgen_messages", 2)
		equal(t, s.effectLabels(), []string{"other"})
		ok(t, committed.Commit())
		ok(t, rolledBack.Rollback())
		s.awaitCount("qgen_messages", 0)
		equal(t, s.count("effects WHERE label = 'rolled back'"), 1)
		equal(t, s.count("effects"), 2)
	})
}

// On MySQL, a lock on the gap between two keys would make these transactions wait for each other.
func TestTransactionsMoveTheirRemindersAtOnce(t *testing.T) {
	onEach(t, "postgres mysql", func(t *testing.T, kind string) {
		s := serviceOfKind(t, kind)
		ok(t, remind(t.Context(), s.cfg, runtime.Delay(time.Hour), "a", "b"))
		first, second := s.db.Pool().MustBegin(), s.db.Pool().MustBegin()
		a, b := s.cfg.Sender(first), s.cfg.Sender(second)
		equal(t, []bool{cancelled(t, a, "a"), cancelled(t, b, "b")}, []bool{true, true})
		equal(t, []bool{cancelled(t, a, "c"), cancelled(t, b, "d")}, []bool{false, false})
		ok(t, remind(t.Context(), a, runtime.Delay(time.Hour), "a", "c"))
		ok(t, remind(t.Context(), b, runtime.Delay(time.Hour), "b", "d"))
		ok(t, errors.Join(first.Commit(), second.Commit()))
		equal(t, []int{s.count("qgen_messages"), s.count("qgen_cancellable")}, []int{4, 4})
	})
}

func TestAHandlerInAGroupCancelsAndSends(t *testing.T) {
	onEach(t, "sqlite postgres mysql", func(t *testing.T, kind string) {
		s := serviceOfKind(t, kind)
		ids := numbered("", 5)
		ok(t, remind(t.Context(), s.cfg, runtime.Delay(72*time.Hour), ids...))
		s.send("paid", ids...)

		settings := noRetries()
		settings.GroupCommit = true
		handle := func(ctx context.Context, tx runtime.Tx, m order, d runtime.Delivery) error {
			removed, err := runtime.Cancel(ctx, tx, reminders, orderMessage, m)
			if err != nil || !removed {
				return errors.Join(errPlanned, err)
			}
			if err := remind(ctx, tx, runtime.At(time.Now().AddDate(1, 0, 0)), "renew "+m.ID); err != nil {
				return err
			}
			return writeEffect(ctx, tx, m, d)
		}
		s.run(transactional("paid", settings, handle))
		s.awaitCount("effects", 5)
		s.awaitCount("qgen_messages", 5)
		equal(t, []bool{cancelled(t, s.cfg, "0"), cancelled(t, s.db, "renew 0")}, []bool{false, true})
		equal(t, s.count("qgen_cancellable"), 4)
	})
}

func TestCancelInATransactionOfPgx(t *testing.T) {
	t.Parallel()
	s := serviceOfKind(t, "postgres")
	ok(t, remind(t.Context(), s.cfg, runtime.Delay(time.Hour), "before"))
	tx, err := s.db.(*postgres.DB).PgxPool().Begin(t.Context())
	ok(t, err)
	sender := s.cfg.Sender(tx)
	ok(t, remind(t.Context(), sender, runtime.At(time.Now().Add(time.Hour)), "own"))
	got := []bool{cancelled(t, sender, "own"), cancelled(t, sender, "own"), cancelled(t, sender, "before")}
	equal(t, got, []bool{true, false, true})
	ok(t, tx.Rollback(t.Context()))
	equal(t, cancelled(t, s.cfg, "before"), true)
}

// A program of the first release deletes a message, and leaves its entry.
func TestEntriesWithoutMessagesAreDeleted(t *testing.T) {
	onEach(t, "sqlite postgres mysql", func(t *testing.T, kind string) {
		s := serviceOfKind(t, kind)
		ok(t, remind(t.Context(), s.cfg, runtime.Delay(time.Hour), "gone", "gone too", "waiting"))
		s.exec("DELETE FROM qgen_messages WHERE seq < 3", "UPDATE qgen_cancellable SET due_at = 0")
		equal(t, cancelled(t, s.cfg, "gone"), false)

		ok(t, remind(t.Context(), s.cfg, runtime.Delay(time.Millisecond), "new"))
		s.run(remindersConsumer(noRetries(), writeEffect))
		s.awaitCount("qgen_cancellable", 1)
		equal(t, cancelled(t, s.cfg, "waiting"), true)
	})
}

// SQLite gives the seq of a deleted message to the next one.
func TestALateSettlementLeavesANewMessageCancellable(t *testing.T) {
	t.Parallel()
	s := serviceOfKind(t, "sqlite")
	ok(t, remind(t.Context(), s.cfg, runtime.Delay(time.Millisecond), "a"))
	sub, err := s.db.Subscribe(t.Context(), driver.Consumer{Queue: driver.Queue{Name: "reminders"}, Lease: time.Hour})
	ok(t, err)
	msgs, err := sub.Fetch(t.Context(), 1)
	ok(t, err)
	s.exec("DELETE FROM qgen_messages")

	ok(t, remind(t.Context(), s.cfg, runtime.Delay(time.Hour), "b"))
	ok(t, sub.Settle(t.Context(), []driver.Settlement{{Message: msgs[0], Action: driver.Ack}}))
	equal(t, []bool{cancelled(t, s.cfg, "a"), cancelled(t, s.cfg, "b")}, []bool{false, true})
}

package faults_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// inInbox selects the messages in the inbox of the queue "orders".
const inInbox = "qgen_messages WHERE lane = 'inbox::orders'"

// endSnoozes makes each message due that no consumer holds.
func (s *service) endSnoozes() { s.exec("UPDATE qgen_messages SET due_at = 0 WHERE receipt IS NULL") }

// A runCounter counts the runs of a handler for each key.
type runCounter struct {
	mu   sync.Mutex
	runs map[string]int
}

// add counts a run, and returns its number from 1.
func (c *runCounter) add(d runtime.Delivery) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.runs == nil {
		c.runs = map[string]int{}
	}
	c.runs[d.Key]++
	return c.runs[d.Key]
}

func TestASnoozeUndoesItsRunAndSpendsNoAttempt(t *testing.T) {
	kinds := "sqlite,hold postgres,group mysql postgres,jetstream mysql,jetstream,hold sqlite,jetstream,group"
	onEach(t, kinds, func(t *testing.T, kind string) {
		s, _ := orderedService(t, kind)
		settings := noRetries()
		settings.GroupCommit = strings.HasSuffix(kind, "group")
		settings.HoldInDoubt = strings.HasSuffix(kind, "hold")

		var runs runCounter
		snoozeTwice := func(d runtime.Delivery) error {
			if d.Attempt != 1 || d.Header("tenant") != "north" {
				t.Errorf("a run has the attempt %d and the header %q", d.Attempt, d.Header("tenant"))
			}
			if runs.add(d) <= 2 {
				return fmt.Errorf("not yet: %w", runtime.Snooze(0))
			}
			return nil
		}
		writeFirst := func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
			if err := writeEffect(ctx, tx, msg, d); err != nil {
				return err
			}
			return snoozeTwice(d)
		}
		consumer := transactional("orders", settings, writeFirst)
		if settings.HoldInDoubt {
			consumer = external("orders", settings, func(ctx context.Context, msg order, d runtime.Delivery) error {
				if err := snoozeTwice(d); err != nil {
					return err
				}
				return commitEffect(ctx, msg, d)
			})
		}

		msgs := []order{{"a"}, {"b"}, {"c"}}
		header := []runtime.SendOption{runtime.Header("tenant", "north")}
		ok(t, runtime.SendBatch(t.Context(), s.cfg, queueNamed("orders"), orderMessage, msgs, header))
		s.run(consumer)
		s.awaitCount("qgen_processed_messages WHERE state = 'done'", len(msgs))
		s.awaitCount("qgen_messages", 0)

		equal(t, s.count("effects"), len(msgs))
		equal(t, s.count("qgen_inboxes") == 1, strings.Contains(kind, "jetstream"))
		equal(t, strings.Contains(s.log.text(), "snoozed"), false)
		s.wantNoDeadLetters()
	})
}

func TestASnoozeHoldsBackItsOrderKey(t *testing.T) {
	onEach(t, "sqlite postgres,jetstream", func(t *testing.T, kind string) {
		s, _ := orderedService(t, kind)
		var runs runCounter
		handled := make(chan string, 10)
		handle := func(_ context.Context, _ runtime.Tx, e event, d runtime.Delivery) error {
			if e == (event{"a", 1}) && runs.add(d) <= 2 {
				return runtime.Snooze(0)
			}
			handled <- e.String()
			return nil
		}
		s.sendEvents(s.cfg, steps("a", 1, 2)...)
		s.run(runtime.NewConsumer(eventsQueue, noRetries(), runtime.Transactional(eventMessage, handle)))
		equal(t, []string{await(t, handled), await(t, handled)}, []string{"a1", "a2"})
	})
}

func TestASnoozeDoesNotCountAfterACommit(t *testing.T) {
	t.Parallel()
	s := newService(t, "sqlite", ":memory:")
	// The middleware must not be able to say it either.
	s.cfg.Middleware = []runtime.Middleware{
		func(ctx context.Context, _ runtime.Delivery, next func(context.Context) error) error {
			_ = next(ctx)
			return runtime.Snooze(time.Hour)
		},
	}
	s.send("orders", "committed", "failed")
	s.run(external("orders", noRetries(), func(ctx context.Context, msg order, d runtime.Delivery) error {
		_ = d.Commit(ctx, func(tx runtime.Tx) error {
			if msg.ID == "failed" {
				return errPlanned
			}
			return writeEffect(ctx, tx, msg, d)
		})
		return runtime.Snooze(time.Hour)
	}))
	s.awaitCount("qgen_messages", 0)
	equal(t, s.count("effects"), 1)
	equal(t, s.deadLetters(), []string{"orders:failed exhausted"})
}

// snoozedOnJetStream returns a service whose inbox has the order "a", which a consumer has snoozed for a day.
func snoozedOnJetStream(t *testing.T, store string) (*service, *admin.Client) {
	s, _ := orderedService(t, store+",jetstream")
	s.send("orders", "a")
	stop := s.run(external("orders", noRetries(), func(context.Context, order, runtime.Delivery) error {
		return runtime.Snooze(24 * time.Hour)
	}))
	s.awaitCount(inInbox, 1)
	stop()
	operator, err := admin.New(s.db)
	ok(t, err)
	return s, operator
}

func TestAnotherProcessRunsASnoozedMessageAndItsDeadLetterIsRedriven(t *testing.T) {
	onEach(t, "sqlite postgres mysql", func(t *testing.T, store string) {
		s, operator := snoozedOnJetStream(t, store)
		status, err := operator.Status(t.Context())
		ok(t, err)
		equal(t, []any{len(status), status[0].Delayed, status[0].Unattended}, []any{1, 1, false})

		var runs runCounter
		s.run(external("orders", noRetries(), func(ctx context.Context, msg order, d runtime.Delivery) error {
			if runs.add(d) == 1 {
				return errPlanned
			}
			return commitEffect(ctx, msg, d)
		}))
		s.endSnoozes()
		s.awaitCount(inInbox, 0)
		equal(t, s.deadLetters(), []string{"orders:a exhausted"})

		_, err = operator.Redrive(t.Context(), admin.Filter{Queue: "orders"}, admin.Options{})
		ok(t, err)
		s.awaitCount("effects", 1)
	})
}

func TestAReleaseMovesASnoozedMessageToTheOutboxWithItsDelay(t *testing.T) {
	onEach(t, "sqlite postgres mysql", func(t *testing.T, store string) {
		s, operator := snoozedOnJetStream(t, store)
		var dueAt int64
		ok(t, s.db.Pool().GetContext(t.Context(), &dueAt, "SELECT due_at FROM "+inInbox))

		_, err := operator.Release(t.Context(), admin.QueueFilter{Queue: "orders"}, admin.OrderOptions{})
		ok(t, err)
		equal(t, s.count("qgen_messages"), 1)
		equal(t, s.count(fmt.Sprint("qgen_messages WHERE lane = 'outbox:' AND due_at = ", dueAt)), 1)
	})
}

func TestAQueueThatGainsOrderRunsItsSnoozedMessages(t *testing.T) {
	t.Parallel()
	s, _ := orderedService(t, "sqlite,jetstream")
	unordered := queueNamed(eventsQueue.Name)
	ok(t, runtime.SendBatch(t.Context(), s.cfg, unordered, eventMessage, steps("a", 1, 2), nil))
	snooze := func(context.Context, event, runtime.Delivery) error { return runtime.Snooze(time.Hour) }
	stop := s.run(runtime.NewConsumer(unordered, noRetries(), runtime.External(eventMessage, snooze)))
	s.awaitCount("qgen_messages", 2)
	stop()

	s.endSnoozes()
	succeed := func(context.Context, event, runtime.Delivery) error { return nil }
	s.run(runtime.NewConsumer(eventsQueue, noRetries(), runtime.External(eventMessage, succeed)))
	s.awaitCount("qgen_processed_messages WHERE state = 'done'", 2)
}

// A watchedStore counts the looks at its pauses and the polls of its inboxes, and can refuse snoozed messages.
type watchedStore struct {
	*sqlite.DB
	looks, polls atomic.Int32
	refusal      error
}

func (s *service) watchStore() *watchedStore {
	store := &watchedStore{DB: s.db.(*sqlite.DB)}
	s.cfg.Store = store
	return store
}

func (w *watchedStore) Pauses(ctx context.Context, scope string) (driver.Pauses, error) {
	defer w.looks.Add(1)
	return w.DB.Pauses(ctx, scope)
}

func (w *watchedStore) KeepSnoozed(ctx context.Context, scope string, q driver.Queue, batch []driver.Snoozed) error {
	if w.refusal != nil {
		return w.refusal
	}
	return w.DB.KeepSnoozed(ctx, scope, q, batch)
}

func (w *watchedStore) SubscribeToSnoozed(scope string, c driver.Consumer) driver.PollSubscription {
	return countedPolls{PollSubscription: w.DB.SubscribeToSnoozed(scope, c), polls: &w.polls}
}

type countedPolls struct {
	driver.PollSubscription
	polls *atomic.Int32
}

func (c countedPolls) Poll(ctx context.Context, limit int) ([]*driver.Message, error) {
	c.polls.Add(1)
	return c.PollSubscription.Poll(ctx, limit)
}

func TestAnInboxIsNotReadUntilAMessageIsDue(t *testing.T) {
	t.Parallel()
	s, _ := snoozedOnJetStream(t, "sqlite")
	store := s.watchStore()
	s.send("orders", "b")
	s.run(transactional("orders", noRetries(), writeEffect), transactional("idle", noRetries(), writeEffect))
	s.awaitCount("effects", 1)
	eventually(t, func() string { return "no second look" }, func() bool { return store.looks.Load() >= 2 })
	equal(t, store.polls.Load(), int32(0))
}

// A pushTarget is a service to which a test pushes the messages of a broker that counts each delivery.
type pushTarget struct {
	*service
	consumer runtime.Consumer
}

func newPushTarget(t *testing.T, settings runtime.Settings, handle externalHandler) pushTarget {
	s := newService(t, "sqlite", ":memory:")
	s.cfg.Broker = newScriptedBroker()
	return pushTarget{service: s, consumer: external("orders", settings, handle)}
}

// push delivers the order with the given id, and returns how it was settled.
func (p pushTarget) push(id string, attempt int) (settlement driver.Settlement) {
	msg := &driver.Message{ID: id, Body: fmt.Appendf(nil, `{"id":%q}`, id), Attempt: attempt, Timestamp: time.Now()}
	settle := func(s driver.Settlement) { settlement = s }
	ok(p.t, runtime.Process(p.t.Context(), p.cfg, p.consumer, []*driver.Message{msg}, settle))
	return settlement
}

// runInbox ends all snoozes, and calls Maintain.
func (p pushTarget) runInbox() {
	p.endSnoozes()
	ok(p.t, runtime.Maintain(p.t.Context(), p.cfg, p.consumer))
}

func TestALongSeriesOfSnoozesKeepsTheAttemptsSpent(t *testing.T) {
	t.Parallel()
	const snoozes = 30
	settings := withRetries()
	settings.MaxRetries = 1
	var attempts []int
	p := newPushTarget(t, settings, func(_ context.Context, _ order, d runtime.Delivery) error {
		attempts = append(attempts, d.Attempt)
		if len(attempts) == 1 || len(attempts) > 1+snoozes {
			return errPlanned
		}
		return runtime.Snooze(24 * time.Hour)
	})
	equal(t, p.push("a", 1).Action, driver.Retry)
	equal(t, p.push("a", 7).Action, driver.Ack) // The broker has counted deliveries that never reached a handler.

	for i := range snoozes {
		switch i {
		case 0: // A process crashes once it has fetched the message.
			p.exec("UPDATE qgen_messages SET attempts = attempts + 1")
		case 10: // The message waits for so long that the log forgets it.
			p.exec("DELETE FROM qgen_attempts")
		}
		p.wantNoDeadLetters()
		p.runInbox()
	}
	equal(t, fmt.Sprint(attempts), "[1"+strings.Repeat(" 2", snoozes+1)+"]")
	equal(t, p.count("qgen_dead_letters WHERE attempts = 2 AND message_id = 'a'"), 1)
	equal(t, p.count("qgen_messages")+p.count("qgen_attempts"), 0)
}

func TestACrashInTheInboxSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	var attempts []int
	p := newPushTarget(t, withRetries(), func(_ context.Context, _ order, d runtime.Delivery) error {
		attempts = append(attempts, d.Attempt)
		if len(attempts) == 1 {
			return errPlanned
		}
		return runtime.Snooze(time.Hour)
	})
	p.push("a", 1)
	p.push("a", 2)
	p.exec("UPDATE qgen_messages SET attempts = attempts + 1") // as a fetch does
	p.runInbox()
	equal(t, attempts, []int{1, 2, 2})
}

func TestACrashBetweenTheInboxAndTheAckDoublesNoEffect(t *testing.T) {
	t.Parallel()
	var runs runCounter
	p := newPushTarget(t, noRetries(), func(ctx context.Context, msg order, d runtime.Delivery) error {
		if runs.add(d) <= 2 {
			return runtime.Snooze(time.Hour)
		}
		return commitEffect(ctx, msg, d)
	})
	p.push("a", 1) // The broker never gets this ack.
	p.push("a", 2)
	equal(t, p.count(inInbox), 2)

	p.runInbox()
	equal(t, []int{p.count("effects"), p.count("qgen_messages"), runs.runs["orders:a"]}, []int{1, 0, 3})
	p.wantNoDeadLetters()
}

func snoozeAnHour(context.Context, order, runtime.Delivery) error { return runtime.Snooze(time.Hour) }

func TestAMessageThatTheInboxRefusesIsHandedBack(t *testing.T) {
	t.Parallel()
	p := newPushTarget(t, noRetries(), snoozeAnHour)
	p.watchStore().refusal = driver.Mark(errPlanned, driver.ErrRejected)
	for attempt := 1; attempt <= 3; attempt++ {
		s := p.push("a", attempt)
		equal(t, []any{s.Action, s.Delay}, []any{driver.HandBack, time.Hour})
	}
	p.awaitLog("cannot store messages in the inbox")
}

func TestWithoutAnInboxASnoozeIsAReportedRetry(t *testing.T) {
	t.Parallel()
	settings := noRetries()
	settings.MaxRetries = 1
	p := newPushTarget(t, settings, snoozeAnHour)
	p.cfg.Store = struct{ driver.Store }{p.db} // It has only the methods of the first release.
	var reported error
	p.cfg.OnError = func(_ context.Context, err error) { reported = err }

	s := p.push("a", 1)
	equal(t, []any{s.Action, s.Delay}, []any{driver.Retry, time.Hour})
	wantError(t, reported, "the store has no inbox; migrate")
	equal(t, p.push("a", 2).Action, driver.Ack)
	equal(t, p.deadLetters(), []string{"orders:a exhausted"})
}

func TestMaintainSharesItsLimitAmongTheInboxes(t *testing.T) {
	t.Parallel()
	p := newPushTarget(t, noRetries(), succeed)
	for queue, count := range map[string]int{"orders": 110, "refunds": 5} {
		var batch []driver.Snoozed
		for _, id := range numbered("", count) {
			msg := driver.Message{ID: id, Body: fmt.Appendf(nil, `{"id":%q}`, id)}
			batch = append(batch, driver.Snoozed{Message: msg})
		}
		ok(t, p.db.(driver.SnoozeKeeper).KeepSnoozed(t.Context(), "", driver.Queue{Name: queue}, batch))
	}
	ok(t, runtime.Maintain(t.Context(), p.cfg, p.consumer, external("refunds", noRetries(), succeed)))
	equal(t, []int{p.count(inInbox), p.count("qgen_messages")}, []int{15, 15})
}

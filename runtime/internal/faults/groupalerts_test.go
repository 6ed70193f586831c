package faults_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/deadletters"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// A clockedTallies is a store whose tallies are on a test's clock.
type clockedTallies struct {
	storetest.DB
	driver.Tallier
	letters *deadletters.Table
}

func (s *clockedTallies) Bury(ctx context.Context, d driver.DeadLetter, from driver.Origin) error {
	return s.letters.Add(ctx, d, from)
}

// A groupWatch runs a failing consumer through Process and Maintain, and records the calls of OnDeadLetterGroup.
type groupWatch struct {
	*service
	elapsed time.Duration
	sent    int
	hookErr error
	groups  []runtime.DeadLetterGroup
	calls   []string // the time and the count of each group
}

func newGroupWatch(t *testing.T, kind string) *groupWatch {
	w := &groupWatch{service: newService(t, kind, emptyDSN(t, kind))}
	tables, _ := sqlstore.TablesOf(w.db)
	letters := tables.DeadLetters.WithClock(func() time.Time { return time.Unix(1_800_000_000, 0).Add(w.elapsed) })
	store := &clockedTallies{DB: w.db, Tallier: letters, letters: letters}
	w.cfg.Broker, w.cfg.Store = store, store
	w.cfg.OnDeadLetterGroup = func(_ context.Context, g runtime.DeadLetterGroup) error {
		w.groups = append(w.groups, g)
		w.calls = append(w.calls, fmt.Sprint(w.elapsed, " ", g.Count))
		return w.hookErr
	}
	return w
}

// failingConsumer fails each message with the text that its id has after a bar.
func failingConsumer() runtime.Consumer {
	return external("orders", noRetries(), func(_ context.Context, msg order, _ runtime.Delivery) error {
		_, text, _ := strings.Cut(msg.ID, "|")
		return errors.New(text)
	})
}

// fail makes a dead letter for each text of an error, in one batch.
func (w *groupWatch) fail(texts ...string) {
	var msgs []*driver.Message
	for _, text := range texts {
		w.sent++
		body := fmt.Appendf(nil, `{"id": "%d|%s"}`, w.sent, text)
		msgs = append(msgs, &driver.Message{ID: fmt.Sprint(w.sent), Body: body, Attempt: 1})
	}
	ok(w.t, runtime.Process(w.t.Context(), w.cfg, failingConsumer(), msgs, func(driver.Settlement) {}))
}

func (w *groupWatch) advance(d time.Duration) {
	w.elapsed += d
	ok(w.t, runtime.Maintain(w.t.Context(), w.cfg, failingConsumer()))
}

func TestAnOutageOf22MinutesMakesThreeGroups(t *testing.T) {
	onEach(t, "sqlite postgres mysql", func(t *testing.T, kind string) {
		w := newGroupWatch(t, kind)
		w.advance(9 * time.Second)
		w.fail("charge 3: status 503")
		w.elapsed = 0 // These letters have an earlier time, and commit later.
		w.fail("charge 1: status 503", "charge 2: status 503")
		w.advance(9 * time.Second)
		w.advance(time.Second)
		for minute := range 22 {
			w.fail(fmt.Sprintf("charge %d: status 503", 400+minute))
			if minute == 5 {
				w.fail("charge 4: status 404") // Another cause does not wait for the first one's interval.
			}
			w.advance(time.Minute)
		}
		w.advance(8 * time.Minute)
		equal(t, w.calls, []string{"10s 3", "6m10s 1", "15m10s 15", "30m10s 7"})
		equal(t, w.groups[0].Last.Sub(w.groups[0].First), 9*time.Second)
		equal(t, w.groups[2].Last.Sub(w.groups[2].First), 14*time.Minute)

		w.advance(15 * time.Minute)
		equal(t, w.count("qgen_dead_letter_tallies"), 0)
	})
}

func TestAGroupComesAgainUnchangedUntilItsHookSucceeds(t *testing.T) {
	t.Parallel()
	w := newGroupWatch(t, "sqlite")
	w.hookErr = errPlanned
	w.fail("down", "down")
	w.advance(10 * time.Second)
	w.fail("down")
	w.advance(59 * time.Second)
	w.advance(time.Second)
	w.hookErr = nil
	w.advance(time.Hour)
	w.advance(0)
	w.advance(time.Hour)
	equal(t, w.calls, []string{"10s 2", "1m10s 2", "1h1m10s 2", "1h1m10s 1"})
	equal(t, w.groups[2].Example, w.groups[0].Example)
}

func TestWhollyDifferentErrorsMakeElevenGroups(t *testing.T) {
	t.Parallel()
	w := newGroupWatch(t, "postgres")
	var texts []string
	for i := range 25 {
		texts = append(texts, strings.Repeat("z", i+1))
	}
	w.fail(texts...)
	w.advance(time.Minute)
	equal(t, len(w.groups), 11)
	other := slices.IndexFunc(w.groups, func(g runtime.DeadLetterGroup) bool { return g.Cause == "other" })
	equal(t, w.groups[other].Count, 15)
}

func TestGroupsLeaveOutOldLettersAndKeepClosedOnes(t *testing.T) {
	t.Parallel()
	w := newGroupWatch(t, "sqlite")
	hook := w.cfg.OnDeadLetterGroup
	w.cfg.OnDeadLetterGroup = nil
	w.fail("down")
	equal(t, w.count("qgen_dead_letter_tallies"), 0)

	w.cfg.OnDeadLetterGroup = hook
	w.fail("down", "down")
	client, err := admin.New(w.db)
	ok(t, err)
	_, err = client.Discard(t.Context(), admin.Filter{All: true}, admin.Options{})
	ok(t, err)
	w.advance(time.Minute)
	equal(t, w.calls, []string{"1m0s 2"})
	equal(t, w.groups[0].Open, 0)
	equal(t, w.groups[0].Example.LastError, "down")

	w.fail("down")
	w.exec("DELETE FROM qgen_dead_letters")
	w.advance(time.Hour)
	equal(t, w.calls[1:], []string{"1h1m0s 1"})
}

func TestAnotherServiceOfTheScopeLeavesAGroupAlone(t *testing.T) {
	t.Parallel()
	w := newGroupWatch(t, "sqlite")
	w.fail("down")
	w.elapsed = time.Minute
	ok(t, runtime.Maintain(t.Context(), w.cfg, transactional("invoices", noRetries(), writeEffect)))
	equal(t, len(w.groups), 0)
}

// A rejectingBroker never accepts a message.
type rejectingBroker struct{ driver.Broker }

func (*rejectingBroker) Send(context.Context, driver.Queue, []driver.Outgoing) error {
	return driver.Mark(errPlanned, driver.ErrRejected)
}

func TestUndeliverableLettersAreGroupedWithoutAConsumer(t *testing.T) {
	t.Parallel()
	w := newGroupWatch(t, "sqlite")
	w.cfg.Broker = new(rejectingBroker)
	w.sendInTx("orders", "1", "2", "3")
	for range 2 {
		ok(t, runtime.Maintain(t.Context(), w.cfg))
		w.elapsed += time.Minute
	}
	equal(t, w.calls, []string{"1m0s 3"})
	equal(t, w.groups[0].Reason, runtime.ReasonUndeliverable)
}

func TestAShutdownAnnouncesAFirstGroupAndLeavesALaterOneToTheNextRun(t *testing.T) {
	t.Parallel()
	w := newGroupWatch(t, "sqlite")
	for i, id := range []string{"1|down", "2|down"} {
		w.send("orders", id)
		stop := w.run(failingConsumer())
		w.awaitCount("qgen_dead_letters", i+1)
		stop()
	}
	equal(t, w.calls, []string{"0s 1"})

	w.elapsed = 15 * time.Minute
	w.run(failingConsumer())()
	equal(t, w.calls, []string{"0s 1", "15m0s 1"})
}

func TestAStoreThatCannotCountIsRefusedTheGroupHook(t *testing.T) {
	t.Parallel()
	w := newGroupWatch(t, "sqlite")
	w.cfg.Store = struct{ driver.Store }{w.db}
	wantError(t, runtime.Maintain(t.Context(), w.cfg), "does not implement driver.Tallier")

	dsn := emptyDSN(t, "sqlite")
	newService(t, "sqlite", dsn).exec("DELETE FROM qgen_migrations WHERE version = 2")
	old, err := sqlite.Open(t.Context(), dsn, sqlite.WithoutMigrations())
	ok(t, err)
	defer func() { ok(t, old.Close()) }()
	w.cfg.Store = old
	wantError(t, runtime.Maintain(t.Context(), w.cfg), "cannot count dead letters: qgen's tables are at version 1")
}

package queuetest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qgen-go/qgen/golden/events"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/internal/testspec"
	"github.com/qgen-go/qgen/runtime/queuetest"
)

const day = 24 * time.Hour

// reminders is a handler for the queue of that name.
type reminders func(events.ReviewReminder) error

func (h reminders) HandleReviewReminder(_ context.Context, msg events.ReviewReminder, _ runtime.Delivery) error {
	return h(msg)
}

func remindersConsumer() runtime.Consumer {
	return events.NewRemindersConsumer(reminders(func(events.ReviewReminder) error { return nil }))
}

// ticks is a handler for the queue reconcile, which records each tick.
type ticks []string

func (h *ticks) HandleReconcile(_ context.Context, _ runtime.Tx, msg events.Reconcile, _ runtime.Delivery) error {
	*h = append(*h, msg.At.Format("Jan 2 15:04"))
	return nil
}

// timesOf returns the key and the time of each delivery.
func timesOf(results queuetest.Results) (times []string) {
	for _, r := range results {
		times = append(times, fmt.Sprint(r.Key, " ", r.At))
	}
	return times
}

func TestDelaysAndTimesRunOnTheTestsClock(t *testing.T) {
	// The start is far from the real time, and the real clock would refuse the second or deliver at once.
	for _, start := range []time.Time{time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC), time.Now().AddDate(9, 0, 0)} {
		q := queuetest.New(t)
		q.StartAt(start)
		q.Consume(remindersConsumer(), testspec.NewEmailsConsumer(testspec.External(succeed)))
		q.Advance(day)

		for i, sender := range []runtime.Sender{q, q.Config()} {
			id := int64(i)
			emails, reminders := testspec.NewEmailsProducer(sender), events.NewRemindersProducer(sender)
			ok(t, emails.SendOrder(t.Context(), order{ID: id}, runtime.Delay(365*day)))
			ok(t, emails.SendOrder(t.Context(), order{ID: 10 + id}, runtime.At(q.Now().Add(2*day))))
			ok(t, reminders.SendReviewReminder(t.Context(), events.ReviewReminder{OrderID: id}, runtime.Delay(3*day)))
			if emails.SendOrder(t.Context(), order{}, runtime.At(q.Now().Add(367*day))) == nil {
				t.Error("a time past the limit was accepted")
			}
		}

		equal(t, len(q.Advance(2*day-time.Millisecond)), 0)
		equal(t, timesOf(q.Drain()), []string{
			"emails:10 72h0m0s", "emails:11 72h0m0s", "reminders:0 96h0m0s", "reminders:1 96h0m0s",
			"emails:0 8784h0m0s", "emails:1 8784h0m0s",
		})
	}
}

func succeed(context.Context, order, runtime.Delivery) error { return nil }

func TestCancelRemovesOnlyWhatHasNotBeenDelivered(t *testing.T) {
	q := queuetest.New(t)
	readyAt := q.Now().Add(3*day + time.Hour)
	q.Consume(events.NewRemindersConsumer(reminders(func(msg events.ReviewReminder) error {
		if msg.OrderID == 2 && q.Now().Before(readyAt) {
			return runtime.Snooze(time.Hour)
		}
		return nil
	})))
	producer := events.NewRemindersProducer(q)
	cancel := func(id int64) bool {
		removed, err := producer.CancelReviewReminder(t.Context(), events.ReviewReminder{OrderID: id})
		ok(t, err)
		return removed
	}
	msgs := []events.ReviewReminder{{OrderID: 1}, {OrderID: 1}, {OrderID: 2}, {OrderID: 3}}
	ok(t, producer.SendReviewReminderBatch(t.Context(), msgs, runtime.Delay(3*day)))

	q.Advance(day)
	equal(t, len(queuetest.Sent[events.ReviewReminder](q, "reminders")), 4)
	equal(t, []bool{cancel(1), cancel(1), cancel(4)}, []bool{true, false, false})
	equal(t, queuetest.Sent[events.ReviewReminder](q, "reminders"), msgs[2:])

	equal(t, q.Advance(2*day).String(), "snoozed for 1h0m0s, done")
	equal(t, []bool{cancel(2), cancel(3)}, []bool{false, false})
	equal(t, timesOf(q.Drain()), []string{"reminders:2 73h0m0s"})
}

func TestACancelInATransactionCountsOnlyIfThatCommits(t *testing.T) {
	q := queuetest.New(t)
	pay := func(ctx context.Context, tx runtime.Tx, msg order, _ runtime.Delivery) error {
		reminder := events.ReviewReminder{OrderID: msg.ID}
		removed, err := events.NewRemindersProducer(tx).CancelReviewReminder(ctx, reminder)
		if err == nil && (!removed || msg.ID == 2) {
			err = runtime.Permanent(fmt.Errorf("removed: %v", removed))
		}
		return err
	}
	q.Consume(remindersConsumer(), testspec.NewChargesConsumer(testspec.Transactional(pay)))
	msgs := []events.ReviewReminder{{OrderID: 1}, {OrderID: 2}}
	ok(t, events.NewRemindersProducer(q).SendReviewReminderBatch(t.Context(), msgs, runtime.Delay(3*day)))
	ok(t, testspec.NewChargesProducer(q).SendOrderBatch(t.Context(), []order{{ID: 1}, {ID: 2}}, runtime.Delay(day)))

	equal(t, timesOf(q.Drain()), []string{"charges:1 24h0m0s", "charges:2 24h0m0s", "reminders:2 72h0m0s"})
	equal(t, q.DeadLetters()[0].LastError, "removed: true")
}

func TestAScheduleTicksOnTheTestsClock(t *testing.T) {
	q := queuetest.New(t)
	var seen ticks
	q.Consume(events.NewReconcileConsumer(&seen), remindersConsumer())
	q.StartAt(time.Date(2027, time.March, 26, 12, 0, 0, 0, time.UTC))
	equal(t, len(q.Drain()), 0)

	// The schedule is for 03:00 in Oslo, where summer time begins on 28 March.
	equal(t, timesOf(q.Advance(14*time.Hour)), []string{"reconcile:2027-03-27T02%3A00%3A00Z 14h0m0s"})
	ok(t, events.NewRemindersProducer(q).SendReviewReminder(t.Context(), events.ReviewReminder{}, runtime.Delay(2*day)))
	equal(t, q.Drain().String(), "done, done, done")
	equal(t, seen, ticks{"Mar 27 02:00", "Mar 28 01:00", "Mar 29 01:00"})
}

func TestCrashSendsNoTick(t *testing.T) {
	queuetest.Crash(t, func(t *testing.T) (*queuetest.Queues, func() int) {
		q := queuetest.New(t)
		q.StartAt(time.Date(2027, time.January, 1, 1, 59, 59, 0, time.UTC)) // a second before a tick
		q.Consume(events.NewReconcileConsumer(new(ticks)))
		ok(t, events.NewReconcileProducer(q).SendReconcile(t.Context(), events.Reconcile{At: q.Now()}))
		return q, func() int { return q.Count(`SELECT COUNT(*) FROM qgen_processed_messages`) }
	})
}

func TestStartAtRefusesAClockThatIsInUse(t *testing.T) {
	r := &recorder{TB: t}
	q := queuetest.New(r)
	ok(t, testspec.NewEmailsProducer(q).SendOrder(t.Context(), order{}))
	var call sync.WaitGroup
	call.Go(func() { q.StartAt(time.Now()) })
	call.Wait()
	if !strings.Contains(r.fatal, "before the first message") {
		t.Errorf("got %q", r.fatal)
	}
}

func TestATimeThatIsTooFarAheadIsShownBesideTheTestsClock(t *testing.T) {
	q := queuetest.New(t)
	q.StartAt(time.Date(2020, time.March, 26, 12, 0, 0, 0, time.UTC))
	err := testspec.NewEmailsProducer(q).SendOrder(t.Context(), order{}, runtime.At(time.Now()))
	if err == nil || !strings.Contains(err.Error(), "the test's clock is at 2020-03-26T12:00:00Z") {
		t.Errorf("got %v", err)
	}
}

func TestAThrottlePausesItsQueueAndSpendsNoAttempt(t *testing.T) {
	q := queuetest.New(t)
	limitEnds := q.Now().Add(time.Minute)
	call := func(context.Context, runtime.Tx, order, runtime.Delivery) error {
		if q.Now().Before(limitEnds) {
			return runtime.Throttle(30*time.Second, errors.New("429"))
		}
		return nil
	}
	q.Consume(testspec.NewOnceConsumer(testspec.Transactional(call)), remindersConsumer())
	ok(t, testspec.NewOnceProducer(q).SendOrderBatch(t.Context(), []order{{ID: 1}, {ID: 2}, {ID: 3}}))
	ok(t, events.NewRemindersProducer(q).SendReviewReminder(t.Context(), events.ReviewReminder{}))

	results := q.Deliver()
	equal(t, results.String(), "throttled for 30s, done")
	equal(t, []bool{results[0].Acked(), q.Paused("once"), q.Paused("reminders")}, []bool{false, true, false})
	equal(t, timesOf(q.Drain()), []string{"once:2 30s", "once:3 1m0s", "once:1 1m0s", "once:2 1m0s"})
	equal(t, len(q.DeadLetters()), 0)
}

func TestAnOperatorsPauseLastsUntilItIsResumed(t *testing.T) {
	q := queuetest.New(t)
	q.Consume(testspec.NewEmailsConsumer(testspec.External(succeed)))
	q.Pause("emails")
	ok(t, testspec.NewEmailsProducer(q).SendOrder(t.Context(), order{ID: 1}))
	equal(t, len(q.Drain())+len(q.Advance(day)), 0)
	q.Resume("emails")
	equal(t, timesOf(q.Deliver()), []string{"emails:1 24h0m0s"})
}

// billing is a handler for the queue of that name.
type billing func(events.OrderPlaced) error

func (h billing) HandleOrderPlaced(_ context.Context, msg events.OrderPlaced, _ runtime.Delivery) error {
	return h(msg)
}

func (billing) HandleOrderClosed(context.Context, events.OrderClosed, runtime.Delivery) error {
	return nil
}

func TestABreakerOutlastsAnOutage(t *testing.T) {
	const orders, outage = 50, 22 * time.Minute
	q := queuetest.New(t)
	outageEnds := q.Now().Add(outage)
	failures, charges := 0, 0
	q.Consume(events.NewBillingConsumer(billing(func(events.OrderPlaced) error {
		if q.Now().Before(outageEnds) {
			failures++
			return errors.New("503")
		}
		charges++
		return nil
	})))
	for id := range int64(orders) {
		ok(t, events.NewOrdersPublisher(q).PublishOrderPlaced(t.Context(), events.OrderPlaced{OrderID: id, Total: "1"}))
	}

	equal(t, len(q.Deliver()), 20)
	equal(t, q.Paused("billing"), true)
	q.Drain()
	probes := int(outage/(30*time.Second)) - 1
	equal(t, []int{failures, charges, len(q.DeadLetters()), len(q.Reports())}, []int{20 + probes, orders, 0, 1})
	equal(t, q.Paused("billing"), false)
}

func TestDeadLettersAreGroupedOnTheTestsClock(t *testing.T) {
	q := queuetest.New(t)
	fail := func(_ context.Context, _ runtime.Tx, msg order, _ runtime.Delivery) error {
		return fmt.Errorf("order %d was declined", 100_000+msg.ID)
	}
	q.Consume(testspec.NewOnceConsumer(testspec.Transactional(fail)))
	counts := func() (counts []int) {
		for _, g := range q.DeadLetterGroups() {
			counts = append(counts, g.Count)
		}
		return counts
	}

	producer := testspec.NewOnceProducer(q)
	ok(t, producer.SendOrderBatch(t.Context(), []order{{ID: 1}, {ID: 2}, {ID: 3}}))
	ok(t, producer.SendOrderBatch(t.Context(), []order{{ID: 4}, {ID: 5}}, runtime.Delay(time.Minute)))
	q.Advance(15 * time.Minute)
	equal(t, counts(), []int{3})
	q.Advance(10 * time.Second)
	equal(t, counts(), []int{3, 2})
}

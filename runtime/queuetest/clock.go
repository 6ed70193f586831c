package queuetest

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/internal/core/alerts"
)

// never is a time on the test's clock that no test reaches.
const never time.Duration = math.MaxInt64

// Now returns the time on the test's clock. It starts at the real time, unless [Queues.StartAt] is called.
func (q *Queues) Now() time.Time { return q.broker.timeNow() }

// StartAt sets the time at which the test's clock starts. A test of a schedule needs it, so that its ticks do not
// depend on when the test runs. Call it before anything is sent or delivered.
func (q *Queues) StartAt(t time.Time) {
	q.t.Helper()
	q.relay()
	if q.clockIsInUse || len(q.broker.queueNames()) > 0 {
		q.t.Fatalf("queuetest: call StartAt before the first message is sent, and before the clock moves")
	}
	q.broker.setStart(t)
}

// maintain has the runtime do what it does in the background: it sends the ticks that are due, and announces groups
// of dead letters. A schedule starts at the first call.
func (q *Queues) maintain() {
	q.t.Helper()
	if q.underCrash {
		return // A fault delays its message, and a tick in that time would count as a doubled effect.
	}
	var consumers []runtime.Consumer
	for _, name := range slices.Sorted(maps.Keys(q.consumers)) {
		consumers = append(consumers, q.consumers[name])
	}
	cfg := q.config
	cfg.Store = q.store
	check(q.t, runtime.Maintain(q.t.Context(), cfg, consumers...))
	q.relay()
}

// nextMaintenance returns the next time after now at which a tick or a group of dead letters is due.
func (q *Queues) nextMaintenance() time.Duration {
	q.t.Helper()
	ctx, now := q.t.Context(), q.Now()
	next := never
	consider := func(t time.Time) {
		if t.After(now) {
			next = min(next, q.broker.sinceStart(t))
		}
	}

	schedules, err := q.tables.Schedules.List(ctx)
	check(q.t, err)
	for _, s := range schedules {
		if s.Scope == q.config.Scope {
			consider(s.NextTick)
		}
	}
	if len(q.deadLetters) > 0 && q.config.OnDeadLetterGroup != nil {
		tallies, err := q.store.Tallies(ctx, q.config.Scope)
		check(q.t, err)
		for _, t := range tallies {
			consider(alerts.DueAt(t))
		}
	}
	return next
}

// clock returns the time since the start.
func (b *broker) clock() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.now
}

// advanceTo moves the clock to the given time, unless it is already past it.
func (b *broker) advanceTo(t time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.now = max(b.now, t)
}

func (b *broker) timeNow() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.start.Add(b.now)
}

func (b *broker) sinceStart(t time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return t.Sub(b.start)
}

func (b *broker) setStart(t time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.start = t.UTC().Truncate(time.Millisecond)
}

package queuetest

import (
	"crypto/rand"
	"slices"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
)

// A fault is something that can go wrong at one point of a delivery. Its text is the name of its subtest.
type fault string

const (
	afterClaim  fault = "crash after the claim"
	afterEffect fault = "crash after the effect"
	beforeAck   fault = "crash before the ack"
	lostAck     fault = "lost ack"
	twoAtOnce   fault = "two copies at once"
	// overtaken pauses an external handler between its effect and the record of that effect, while a
	// duplicate of its message is handled.
	overtaken fault = "a copy overtakes a paused run"
)

var faults = []fault{afterClaim, afterEffect, beforeAck, lostAck, twoAtOnce, overtaken}

// Crash tests handlers under each fault that can happen to a delivery, with a subtest for each: a crash after
// the claim, after the effect and before the ack, a lost ack, two copies at once, and a copy that overtakes
// a paused run.
//
// Each subtest calls setup, which must make new queues and fakes, send a message, and return a function
// that counts the effects, such as rows or what a fake provider has charged. After each fault the count
// must be what it is without a fault. It may be lower only if the fault has left a dead letter, as it does
// under in_doubt: hold. After setup no schedule sends a tick, so send one as an ordinary message.
//
// For a batch handler, send several messages with different keys. One more subtest then gives each a call of its own,
// as the runtime may do at any time, and the count must be the same there too.
//
// A fake provider must honour idempotency keys as the real one does, and count each call that has no key.
func Crash(t *testing.T, setup func(t *testing.T) (q *Queues, effects func() int)) {
	t.Helper()
	var want baseline
	passed := t.Run("no fault", func(t *testing.T) {
		t.Helper()
		q, effects := setup(t)
		q.underCrash = true
		want = measureBaseline(t, q, effects)
	})
	if passed && want.hasBatched {
		passed = t.Run("one message in each call", func(t *testing.T) {
			t.Helper()
			q, effects := setup(t)
			q.underCrash, q.oneByOne = true, true
			if got := measureBaseline(t, q, effects); got.effects != want.effects {
				t.Errorf("the count is %d, and %d with several messages in a call. "+
					"A batch handler must have the same effects however its messages are divided among calls",
					got.effects, want.effects)
			}
		})
	}
	if !passed {
		return
	}

	for _, f := range faults {
		t.Run(string(f), func(t *testing.T) {
			t.Helper()
			q, effects := setup(t)
			q.underCrash, q.fault = true, f
			checkAgainstBaseline(t, q, effects, want)
		})
	}
}

// A baseline is what the messages of a test lead to without a fault.
type baseline struct {
	effects     int
	deadLetters int
	hasBatched  bool // whether several messages were delivered at once to a batch handler
}

// measureBaseline delivers the messages of q, and ends the test unless they have an effect.
func measureBaseline(t *testing.T, q *Queues, effects func() int) baseline {
	t.Helper()
	results := q.Drain()
	got := baseline{effects: effects(), deadLetters: len(q.deadLetters), hasBatched: q.hasBatched}

	switch {
	case len(results) == 0:
		t.Fatal("nothing was delivered; send a message in the setup, to a queue that it passes to Consume")
	case !slices.ContainsFunc(results, func(r Result) bool { return r.Outcome == Done }):
		t.Fatalf("no delivery succeeded: %v. The last error was: %v", results, results[len(results)-1].Err)
	case got.effects <= 0:
		t.Fatalf("the handler succeeded, and the count of its effects is %d", got.effects)
	}
	return got
}

// checkAgainstBaseline delivers the messages of q under its fault, and fails the test if an effect was
// doubled or lost.
func checkAgainstBaseline(t *testing.T, q *Queues, effects func() int, want baseline) {
	t.Helper()
	var handlerFailures Results // the dead letters that a handler's own error has caused
	for _, r := range q.Drain() {
		if r.Outcome == DeadLetter && r.Handled && r.Reason != runtime.ReasonInDoubt {
			handlerFailures = append(handlerFailures, r)
		}
	}

	switch got := effects(); {
	case got > want.effects:
		t.Errorf("the effect was doubled: the count is %d, and %d without a fault. "+
			"A transactional handler must write and send only through its tx, and an external one must pass d.Key on",
			got, want.effects)
	case len(handlerFailures) > want.deadLetters:
		t.Errorf("the handler cannot run again after this fault, and its message became a dead letter: %v",
			handlerFailures[len(handlerFailures)-1].Err)
	case got < want.effects && len(q.deadLetters) <= want.deadLetters:
		t.Errorf("the effect was lost: the count is %d, and %d without a fault. "+
			"The handler may call d.Commit before its effect, or trust a mark in memory or outside its tx",
			got, want.effects)
	}
}

// deliverWithFault delivers a batch, which has one message unless it is for a batch handler. If q has a fault, it
// injects that fault once for each message.
func (q *Queues) deliverWithFault(batch []*message) Results {
	q.t.Helper()
	var duplicates []*message
	for _, m := range batch {
		if q.fault != "" && !m.faulted {
			duplicates = append(duplicates, q.duplicateOf(m))
		}
	}
	if len(duplicates) == 0 {
		return q.deliver(batch...)
	}

	var duplicateResults Results
	p := &process{
		clockedStore: q.store,
		fault:        q.fault,
		whilePaused:  func() { duplicateResults = q.deliver(duplicates...) },
	}
	if q.fault == twoAtOnce {
		p.injected.Store(true)
		batch = append(batch, duplicates...)
	}
	results := q.deliverTo(p, batch...)

	// If this delivery ended before the point of the fault, the next one gets the fault.
	for _, m := range batch {
		m.faulted = m.faulted || p.injected.Load()
	}
	return append(duplicateResults, results...)
}

// duplicateOf returns a message with the same key as m, as if it had been sent a second later.
func (q *Queues) duplicateOf(m *message) *message {
	duplicate := &message{delivery: m.delivery, faulted: true}
	duplicate.delivery.Timestamp = m.delivery.Timestamp.Add(time.Second)

	// A second send gets an id of its own. But where the id is the key, only the same id makes a duplicate.
	consumer := q.consumers[m.delivery.Queue.Name]
	if !consumer.Describe(q.config).Queue.KeyedByID {
		duplicate.delivery.ID = rand.Text()
	}
	return duplicate
}

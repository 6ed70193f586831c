package queuetest

import (
	"context"
	"slices"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/admin"
)

// DeadLetters returns the dead letters that have been stored, the oldest first. That includes those that have been
// redriven or discarded since.
func (q *Queues) DeadLetters() []runtime.DeadLetter { return slices.Clone(q.deadLetters) }

// DeadLetterGroups returns what [runtime.Config.OnDeadLetterGroup] would have got so far, at its default interval.
// The first group with a cause comes 10 seconds after its first letter.
func (q *Queues) DeadLetterGroups() []runtime.DeadLetterGroup { return slices.Clone(q.groups) }

// Redrive sends the message of an open dead letter again, with its id, its headers and all its attempts. If the
// letter blocks an order key, the message gets its old place. An effect that is in doubt counts as not happened.
func (q *Queues) Redrive(letter runtime.DeadLetter) {
	q.t.Helper()
	q.closeLetter(letter, q.admin.Redrive)
}

// Discard closes an open dead letter, and sends nothing. If the letter blocks an order key, the next message is due.
func (q *Queues) Discard(letter runtime.DeadLetter) {
	q.t.Helper()
	q.closeLetter(letter, q.admin.Discard)
}

type closeFunc func(context.Context, admin.Filter, admin.Options) (admin.Result, error)

func (q *Queues) closeLetter(letter runtime.DeadLetter, closeLetters closeFunc) {
	q.t.Helper()
	options := admin.Options{
		Verdict: admin.NotHappened,
		Each:    func(_ admin.Letter, skipped error) { check(q.t, skipped) },
	}
	result, err := closeLetters(q.t.Context(), admin.Filter{IDs: []string{letter.ID}}, options)
	check(q.t, err)
	if result.Closed == 0 {
		q.t.Fatalf("queuetest: no open dead letter has the ID %q; pass one from DeadLetters, and only once", letter.ID)
	}
}

// catchUp tells the broker what has happened in the store since the last delivery: which messages have been sent or
// redriven, and which dead letters have been discarded. The test may have used package admin for that.
func (q *Queues) catchUp() {
	q.t.Helper()
	q.relay()
	if !q.broker.hasDeadMessages() {
		return
	}

	isOpen := map[messageID]bool{}
	for l, err := range q.admin.Letters(q.t.Context(), admin.Filter{Scope: &q.config.Scope}) {
		check(q.t, err)
		isOpen[messageID{queue: l.Queue, id: l.MessageID}] = true
	}
	q.broker.discardAllBut(isOpen)
}

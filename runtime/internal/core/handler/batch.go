package handler

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
	"github.com/qgen-go/qgen/runtime/internal/reserved"
)

// CanRunBatches reports whether the store can give many messages to one call of a handler.
func (r *Runner) CanRunBatches() bool {
	_, ok := r.Store.(driver.Batcher)
	return ok
}

// BatchKind returns a text that is equal for the messages that may share a call. Middleware runs once for a call,
// and may act on a header such as a tenant's name, so with middleware the users' headers must be equal too.
func (r *Runner) BatchKind(job *Job, msg *driver.Message) string {
	if len(r.Middleware) == 0 || len(msg.Header) == 0 {
		return job.Name
	}
	parts := []string{job.Name}
	for name, value := range msg.Header {
		if !reserved.Header(strings.ToLower(name)) {
			parts = append(parts, strconv.Quote(name)+strconv.Quote(value))
		}
	}
	slices.Sort(parts[1:])
	return strings.Join(parts, "")
}

// A BatchOutcome is how [Runner.RunBatch] has ended.
type BatchOutcome struct {
	// Err is the error of the transaction, which then may or may not have committed.
	Err error
	// Called says that the handler has been called.
	Called bool
	// WholeTimedOut says that the first call, which had all messages, has run into the timeout.
	WholeTimedOut bool
	// Throttled says that a call has asked for the queue to pause.
	Throttled bool
	// FirstFailure is the error of the first call, if that has failed.
	FirstFailure error
	// Abandoned is not nil if a call is still running.
	Abandoned *Abandoned
}

// TrySmaller reports whether smaller transactions may succeed where this one has failed.
func (o BatchOutcome) TrySmaller() bool {
	return o.Err != nil && o.Called && !errors.Is(o.Err, driver.ErrUnavailable)
}

// RunBatch claims the keys of members, which must differ and have one [Runner.BatchKind], and calls their handler in
// one transaction with a context that is derived from ctx. After a failure, the store may call it again for fewer
// messages. It makes no further call once ctx or stop has ended, a call has timed out, or one message is throttled.
func (r *Runner) RunBatch(ctx, stop context.Context, members []Member) BatchOutcome {
	stop, stopNow := context.WithCancel(stop)
	defer stopNow()
	b := &batch{runner: r, ctx: ctx, members: members, stop: stopNow, lastCalls: make([]*Call, len(members))}
	defer b.contexts.cancel()

	results, err := r.Store.(driver.Batcher).CompleteBatch(stop, bidsOf(members), r.Route, b.call)
	for i := range members {
		members[i].Result = results[i]
		if err == nil && results[i].Won {
			b.lastCalls[i].runAfterCommit()
		}
	}
	b.outcome.Err = err
	return b.outcome
}

// A batch is the state of one call of RunBatch.
type batch struct {
	runner  *Runner
	ctx     context.Context
	members []Member
	stop    func() // keeps the store from making a further call

	contexts  handlerContexts
	lastCalls []*Call // for each member, the last call that it was in
	outcome   BatchOutcome
}

// call calls the handler for the members with the given indexes.
func (b *batch) call(indexes []int, tx driver.Tx) error {
	jobs := make([]*Job, len(indexes))
	infos := make([]Info, len(indexes))
	for n, i := range indexes {
		jobs[n] = b.members[i].Request.Job
		infos[n] = b.members[i].Request.info()
	}

	ctx := b.ctx
	if len(indexes) == 1 {
		ctx = b.contextOf(&b.members[indexes[0]])
	}
	call := &Call{runner: b.runner, req: b.members[indexes[0]].Request}
	call.enterTransaction()
	defer call.leaveTransaction()
	err := call.executeInTransaction(ctx, &b.contexts, infoOfCall(infos), func(ctx context.Context) error {
		return jobs[0].Batch(ctx, tx, jobs, infos)
	})
	b.noteEnd(call, indexes, err)
	return err
}

// contextOf returns a context that has the values of a member's own, such as its trace, and ends with the batch's.
func (b *batch) contextOf(member *Member) context.Context {
	ctx, cancel := context.WithCancelCause(member.Context)
	stop := context.AfterFunc(b.ctx, func() { cancel(context.Cause(b.ctx)) })
	b.contexts.add(func() {
		stop()
		cancel(nil)
	})
	return ctx
}

// infoOfCall returns what middleware is told about a call with the given messages.
func infoOfCall(infos []Info) Info {
	first := infos[0]
	if len(infos) == 1 {
		return first
	}
	return Info{Queue: first.Queue, Name: first.Name, Header: first.Header, Batch: infos}
}

// noteEnd records how a call has ended, and stops the batch if no other should follow.
func (b *batch) noteEnd(call *Call, indexes []int, err error) {
	timedOut := b.runner.Timeout.caused(err)
	for _, i := range indexes {
		b.lastCalls[i] = call
		b.members[i].TimedOut = timedOut
		b.members[i].Execution = Execution{Called: true, Took: call.execution.Took}
	}
	if !b.outcome.Called {
		b.outcome.Called = true
		b.outcome.FirstFailure = err
		b.outcome.WholeTimedOut = timedOut && len(indexes) > 1
	}
	b.outcome.Abandoned = call.execution.Abandoned
	signal, _ := (protocol.Result{Err: err}).Signal()
	throttled := signal == protocol.SignalThrottle
	b.outcome.Throttled = b.outcome.Throttled || throttled

	// Once b.ctx has ended, as when the slot is lost, each further call would fail and cost its message an attempt.
	if timedOut || b.ctx.Err() != nil || call.execution.Abandoned != nil || throttled && len(indexes) == 1 {
		b.stop()
	}
}

package delivery

import (
	"context"
	"crypto/rand"
	"math"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
	"github.com/qgen-go/qgen/runtime/internal/core/handler"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

// runBatches takes deliveries through calls of their batch handlers.
func (g *group) runBatches(pending []*Delivery) {
	for _, call := range g.processor.planCalls(pending) {
		for part := range slices.Chunk(call, g.processor.maxCallSize()) {
			g.runPart(part)
		}
	}
}

// planCalls returns the lists of deliveries that may share a call, in the order of their first messages.
//
// Under newest_wins, each further version of an entity goes to a later call. One statement that updates a row
// from two messages could otherwise keep the older one.
func (p *Processor) planCalls(pending []*Delivery) (calls [][]*Delivery) {
	type callID struct {
		kind  string
		round int
	}
	indexes := map[callID]int{}
	versionsSeen := map[string]int{} // by entity
	for _, d := range pending {
		id := callID{kind: p.Handlers.BatchKind(&d.job, d.msg)}
		if entity := d.job.Entity; entity != "" {
			id.round = versionsSeen[entity]
			versionsSeen[entity]++
		}
		index, exists := indexes[id]
		if !exists {
			index = len(calls)
			indexes[id] = index
			calls = append(calls, nil)
		}
		calls[index] = append(calls[index], d)
	}
	return calls
}

// runPart runs transactions until each delivery of part is settled or has left the group. A store may look for the
// message that fails a call by itself. If it has made no progress with that, runPart halves what is left.
func (g *group) runPart(part []*Delivery) {
	for len(part) > 1 {
		var isStuck bool
		part, isStuck = g.runBatch(part)
		if isStuck {
			half := len(part) / 2
			g.runPart(part[:half])
			part = part[half:]
		}
	}
	g.undecided = append(g.undecided, part...)
}

// runBatch runs one transaction, which takes one slot under max_concurrency. It returns the deliveries that are left
// for the next one, and whether that must be smaller.
func (g *group) runBatch(part []*Delivery) (next []*Delivery, isStuck bool) {
	p := g.processor
	ctx, cancel := context.WithCancelCause(p.Phases.Abort)
	defer cancel(nil)
	freeSlot, err := p.Limiter.Admit(g.permit.Context(), rand.Text(), cancel)
	if err != nil {
		g.undecided = append(g.undecided, part...) // Each then asks for a slot of its own.
		return nil, false
	}

	var outcome handler.BatchOutcome
	next = g.runTransaction(part, func(members []handler.Member) protocol.GroupResult {
		outcome = p.Handlers.RunBatch(ctx, g.permit.Context(), members)
		isStuck = outcome.Err != nil || !hasProgress(members)
		g.noteTrouble(outcome, members)
		return protocol.GroupResult{GroupFailed: outcome.Err != nil, TrySmaller: outcome.TrySmaller()}
	})

	if outcome.Abandoned != nil {
		// It keeps no key, as one message that hangs would hold up all the others of its call.
		p.holdWorkerUntilReturn(p.Phases.Final, p.Logger, outcome.Abandoned, freeSlot)
	} else {
		freeSlot()
	}

	if outcome.Throttled && isStuck {
		// Only a call with one message pauses the queue, and halving would make all the other calls before that one.
		g.undecided = append(g.undecided, next...)
		return nil, false
	}
	return next, isStuck
}

// hasProgress reports whether a call has decided any member, or none has needed a call.
func hasProgress(members []handler.Member) bool {
	neededCall := false
	for i := range members {
		result := &members[i].Result
		if result.Won || result.Err != nil {
			return true
		}
		neededCall = neededCall || !result.Lost && !result.Stale
	}
	return !neededCall
}

// noteTrouble logs a failure that no message is blamed for, and makes calls smaller after a timeout.
func (g *group) noteTrouble(outcome handler.BatchOutcome, members []handler.Member) {
	p, size := g.processor, len(members)
	switch {
	case outcome.WholeTimedOut:
		p.limitCalls(size / 2)
	case outcome.Err != nil && !g.permit.Ended():
		p.Logger.WarnContext(p.Phases.Final, "a batch did not commit, so its messages are handled in smaller parts",
			"count", size, "error", errtext.Of(outcome.Err))
	case outcome.Err == nil && outcome.FirstFailure != nil && allSucceeded(members):
		// The handler may be unable to take so many messages, or these together. Nothing else would show its error.
		p.Logger.WarnContext(p.Phases.Final, "a call failed, and its messages then succeeded in smaller calls",
			"count", size, "error", errtext.Of(outcome.FirstFailure))
	}
}

// allSucceeded reports whether each member that has been in a call has won.
func allSucceeded(members []handler.Member) bool {
	return !slices.ContainsFunc(members, func(m handler.Member) bool { return m.Execution.Called && !m.Result.Won })
}

// callLimitTime is how long calls stay smaller after one has timed out.
const callLimitTime = 5 * time.Minute

// A callLimit bounds the number of messages in a call for a while.
type callLimit struct {
	size  int
	until time.Time
}

func (p *Processor) limitCalls(size int) {
	p.callLimit.Store(&callLimit{size: size, until: time.Now().Add(callLimitTime)})
	p.Logger.WarnContext(p.Phases.Final,
		"a batch timed out, so calls are smaller for a while; raise timeout or lower max_batch_size", "limit", size)
}

func (p *Processor) maxCallSize() int {
	if limit := p.callLimit.Load(); limit != nil && time.Now().Before(limit.until) {
		return limit.size
	}
	return math.MaxInt
}

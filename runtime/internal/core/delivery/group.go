package delivery

import (
	"log/slog"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
	"github.com/qgen-go/qgen/runtime/internal/core/handler"
	"github.com/qgen-go/qgen/runtime/internal/core/pause"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

const (
	// slowHandler is the time past which handlers gain more from running side by side than from sharing a commit.
	slowHandler = 20 * time.Millisecond
	// suspensionTime is how long a queue makes no groups once its handlers have proved too slow for one, or
	// unable to share a transaction.
	suspensionTime = 10 * time.Second
)

// MakesGroups reports whether the next batch should go to [Processor.ProcessGroup].
func (p *Processor) MakesGroups() bool {
	if p.Batch {
		// A rate limit counts messages one by one, so it rules out calls with several.
		return p.Limiter.Rate == nil && p.Handlers.CanRunBatches()
	}
	// A limit counts handlers one by one, so it rules out groups.
	if !p.GroupCommit || p.Limiter.IsSet() || !p.Handlers.CanRunGroups() {
		return false
	}
	until := p.noGroupsUntil.Load()
	return until == nil || time.Now().After(*until)
}

// suspendGroups stops making groups for a while. It logs that only the first time.
func (p *Processor) suspendGroups(level slog.Level, why string) {
	until := time.Now().Add(suspensionTime)
	if previous := p.noGroupsUntil.Swap(&until); previous == nil {
		p.Logger.Log(p.Phases.Final, level, "messages are handled without group_commit for a while whenever "+why)
	}
}

// ProcessGroup takes a batch through shared transactions, and calls settle for each message that this decides.
// The caller must pass each delivery that it returns to [Processor.Resume]. The caller holds one worker for
// the whole batch, and releases it afterwards.
func (p *Processor) ProcessGroup(
	permit *pause.Permit, batch []*driver.Message, settle func(driver.Settlement),
) (undecided []*Delivery) {
	g := group{processor: p, permit: permit, settle: settle}
	var pending []*Delivery
	for _, msg := range batch {
		d := p.newDelivery(permit, msg)
		settlement, ended := d.prepare()
		switch {
		case ended:
			settle(settlement)
		case p.Policy.MayJoinGroup(d.facts(), d.job.External) && p.Batch == (d.job.Batch != nil):
			pending = append(pending, d)
		default:
			g.undecided = append(g.undecided, d)
		}
	}

	if p.Batch {
		g.runBatches(pending)
		return g.undecided
	}
	for len(pending) > 0 {
		pending = g.runTransaction(pending, g.runHandlers)
	}
	return g.undecided
}

// A group is the state of one call of ProcessGroup. It may take several transactions, as when two of its
// messages have the same key.
type group struct {
	processor *Processor
	permit    *pause.Permit
	settle    func(driver.Settlement)
	undecided []*Delivery // those that have left the group

	handlerRuns, slowHandlerRuns int
}

// A runFunc runs the handlers of members in one transaction, and fills them in. It returns what holds for all of them.
type runFunc func(members []handler.Member) protocol.GroupResult

// runTransaction runs one transaction for those of pending whose keys no other delivery of this process is
// working on. It returns the deliveries that are left for the next transaction, in their order.
func (g *group) runTransaction(pending []*Delivery, run runFunc) (next []*Delivery) {
	p := g.processor
	locked := make([]*Delivery, 0, len(pending))
	for _, d := range pending {
		d.hasKeyLock = p.KeyLocks.TryLock(d.job.Key)
		if d.hasKeyLock {
			locked = append(locked, d)
		}
	}
	defer func() {
		for _, d := range locked {
			d.releaseKeyLock()
		}
	}()

	leaveIsolation, ok := g.admit(len(locked))
	if !ok {
		g.undecided = append(g.undecided, pending...)
		return nil
	}
	members := make([]handler.Member, len(locked))
	for i, d := range locked {
		members[i] = handler.Member{Context: d.ctx, Request: d.newRequest()}
	}
	result := run(members)
	leaveIsolation()

	return g.decideAll(pending, members, result)
}

// decideAll decides each of pending after a transaction. The members belong to those that hold their key's lock.
// It returns the deliveries that are left for the next transaction.
func (g *group) decideAll(
	pending []*Delivery, members []handler.Member, result protocol.GroupResult,
) (next []*Delivery) {
	doneClaims := make(map[string]driver.Claim, len(members))
	for _, d := range pending {
		var member handler.Member
		if d.hasKeyLock {
			member, members = members[0], members[1:]
		} else if claim, isDone := doneClaims[d.job.Key]; isDone {
			// An earlier message of this batch has the same key, so the store need not be asked.
			member.Result = driver.Member{Lost: true, Claim: claim}
		} else {
			next = append(next, d)
			continue
		}

		if member.Result.Won && !result.GroupFailed {
			doneClaims[d.job.Key] = driver.Claim{State: driver.Done, Fingerprint: d.job.Fingerprint}
		}
		if !g.carryOut(d, &member, result) {
			next = append(next, d)
		}
	}
	return next
}

// carryOut does what the protocol decides for a member. It reports false if that is to join the next transaction.
func (g *group) carryOut(d *Delivery, member *handler.Member, result protocol.GroupResult) bool {
	decision := g.decide(d, member, result)
	switch decision.Action {
	case protocol.JoinNextGroup:
		return false
	case protocol.LeaveGroup:
		g.undecided = append(g.undecided, d)
	default:
		if r := member.Result; r.Won || r.Err != nil && !r.Stale {
			// The protocol has decided this member as any run of a handler, so the pauses have a say too.
			decision = d.onHandlerEnd(protocol.Result{Err: r.Err, Aborted: g.processor.Phases.Aborted()})
		}
		g.settle(d.carryOut(decision))
	}
	return true
}

// admit waits until a transaction with the given number of members may start. It reports false if there should
// be none, so that the deliveries are decided one by one.
func (g *group) admit(size int) (leaveIsolation func(), ok bool) {
	p := g.processor
	if size < 2 || !p.MakesGroups() {
		return nil, false
	}
	return p.Isolation.EnterNormal(g.permit.Context())
}

// runHandlers is the [runFunc] for group_commit.
func (g *group) runHandlers(members []handler.Member) protocol.GroupResult {
	p := g.processor
	err := p.Handlers.RunGroup(g.permit.Context(), members, g.countHandlerRun)

	if g.slowHandlerRuns > max(g.handlerRuns/2, 2) {
		p.suspendGroups(slog.LevelInfo, "handlers are slow")
	}
	if err != nil && !g.permit.Ended() {
		p.Logger.WarnContext(p.Phases.Final, "a group did not commit, so its messages are handled one by one",
			"count", len(members), "error", errtext.Of(err))
	}
	return protocol.GroupResult{GroupFailed: err != nil}
}

func (g *group) countHandlerRun(took time.Duration) {
	g.handlerRuns++
	if took > slowHandler {
		g.slowHandlerRuns++
	}
}

// decide notes what has become of a member, and asks the protocol what to do with it.
func (g *group) decide(d *Delivery, member *handler.Member, result protocol.GroupResult) protocol.Decision {
	p := g.processor
	d.noteExecution(member.Execution)
	if abandoned := member.Execution.Abandoned; abandoned != nil {
		d.holdUntilReturn(abandoned, func() {}) // A group has no slot to free.
	}
	if member.Result.Unfit {
		p.suspendGroups(slog.LevelWarn, "a handler runs a statement that cannot share its transaction")
	}
	result.Member = member.Result
	result.TimedOut = member.TimedOut
	result.Conflict = d.conflictWith(member.Result.Claim)
	result.Aborted = p.Phases.Aborted()
	return p.Policy.OnGroupEnd(d.facts(), result)
}

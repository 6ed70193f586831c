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
		case p.Policy.MayJoinGroup(d.facts(), d.job.External):
			pending = append(pending, d)
		default:
			g.undecided = append(g.undecided, d)
		}
	}

	for len(pending) > 0 {
		pending = g.runTransaction(pending)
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

// runTransaction runs one transaction for those of pending whose keys no other delivery of this process is
// working on. It returns the deliveries that are left for the next transaction.
func (g *group) runTransaction(pending []*Delivery) (next []*Delivery) {
	p := g.processor
	var locked []*Delivery
	for _, d := range pending {
		d.hasKeyLock = p.KeyLocks.TryLock(d.job.Key)
		if d.hasKeyLock {
			locked = append(locked, d)
		} else {
			next = append(next, d)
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
	members, err := g.runHandlers(locked)
	leaveIsolation()

	for i, d := range locked {
		decision := g.decide(d, &members[i], err)
		switch decision.Action {
		case protocol.JoinNextGroup:
			next = append(next, d)
		case protocol.LeaveGroup:
			g.undecided = append(g.undecided, d)
		default:
			if member := members[i].Result; member.Won || member.Err != nil && !member.Stale {
				// The protocol has decided this member as any run of a handler, so the pauses have a say too.
				decision = d.onHandlerEnd(protocol.Result{Err: member.Err, Aborted: p.Phases.Aborted()})
			}
			g.settle(d.carryOut(decision))
		}
	}
	return next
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

// runHandlers runs the handlers of deliveries in one transaction, and returns a member for each.
func (g *group) runHandlers(deliveries []*Delivery) ([]handler.Member, error) {
	p := g.processor
	members := make([]handler.Member, len(deliveries))
	for i, d := range deliveries {
		members[i] = handler.Member{Context: d.ctx, Request: d.newRequest()}
	}
	err := p.Handlers.RunGroup(g.permit.Context(), members, g.countHandlerRun)

	if g.slowHandlerRuns > max(g.handlerRuns/2, 2) {
		p.suspendGroups(slog.LevelInfo, "handlers are slow")
	}
	if err != nil && !g.permit.Ended() {
		p.Logger.WarnContext(p.Phases.Final, "a group did not commit, so its messages are handled one by one",
			"count", len(members), "error", errtext.Of(err))
	}
	return members, err
}

func (g *group) countHandlerRun(took time.Duration) {
	g.handlerRuns++
	if took > slowHandler {
		g.slowHandlerRuns++
	}
}

// decide notes what has become of a member, and asks the protocol what to do with it.
func (g *group) decide(d *Delivery, member *handler.Member, groupErr error) protocol.Decision {
	p := g.processor
	d.noteExecution(member.Execution)
	if abandoned := member.Execution.Abandoned; abandoned != nil {
		d.holdUntilReturn(abandoned, func() {}) // A group has no slot to free.
	}
	if member.Result.Unfit {
		p.suspendGroups(slog.LevelWarn, "a handler runs a statement that cannot share its transaction")
	}
	return p.Policy.OnGroupEnd(d.facts(), protocol.GroupResult{
		Member:      member.Result,
		GroupFailed: groupErr != nil,
		TimedOut:    member.TimedOut,
		Conflict:    d.conflictWith(member.Result.Claim),
		Aborted:     p.Phases.Aborted(),
	})
}

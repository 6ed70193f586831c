package runtime

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A group takes a batch through shared transactions, for group_commit. It settles the plain cases:
// done, a duplicate, and a failure that will be retried. Any other delivery is then decided on its
// own, as if there had been no group.
type group struct {
	runner    *queueRunner
	settle    func(driver.Settlement)
	undecided []*delivery

	calls, slowCalls int
}

const (
	// slowHandler is the time past which handlers gain more from running side by side than from
	// sharing a commit.
	slowHandler = 20 * time.Millisecond
	// ungroupedTime is how long a queue makes no groups once its handlers have proved slow or unfit.
	ungroupedTime = 10 * time.Second
)

// grouping is what a queue's groups have learned.
type grouping struct{ pausedUntil atomic.Pointer[time.Time] }

// makesGroups reports whether the next batch is to share a transaction. A limit counts handlers one by one.
func (q *queueRunner) makesGroups() bool {
	_, able := q.cfg.Store.(driver.Grouper)
	until := q.grouping.pausedUntil.Load()
	return able && q.consumer.settings.GroupCommit && !q.limiter.isSet() && (until == nil || time.Now().After(*until))
}

func (q *queueRunner) pauseGroups(level slog.Level, why string) {
	if previous := q.grouping.pausedUntil.Swap(new(time.Now().Add(ungroupedTime))); previous == nil {
		q.cfg.Logger.Log(q.phases.final, level, "group_commit pauses whenever "+why)
	}
}

// runGroup settles what it can of msgs, and returns the deliveries that are still to be decided.
func (q *queueRunner) runGroup(msgs []*driver.Message, settle func(driver.Settlement)) []*delivery {
	g := group{runner: q, settle: settle}
	var pending []*delivery
	for _, msg := range msgs {
		d := q.newDelivery(msg)
		switch settlement, ended := d.read(); {
		case ended:
			settle(settlement)
		case isRedelivered(msg) || d.job.external: // It may be what failed a group, or crashed its process.
			g.undecided = append(g.undecided, d)
		default:
			pending = append(pending, d)
		}
	}
	for len(pending) > 0 {
		pending = g.commit(pending)
	}
	return g.undecided
}

// commit runs one transaction for the deliveries whose keys no other delivery of this process is
// working on. It returns those that are left for another transaction.
func (g *group) commit(pending []*delivery) (left []*delivery) {
	q := g.runner
	var members []*delivery
	for _, d := range pending {
		d.holdsKey = q.keys.tryLock(d.job.Key)
		if d.holdsKey {
			members = append(members, d)
		} else {
			left = append(left, d)
		}
	}
	defer func() {
		for _, d := range members {
			d.release()
		}
	}()
	if len(members) < 2 || !q.makesGroups() {
		g.undecided = append(g.undecided, pending...)
		return nil
	}
	leave, ok := q.isolation.enterPlain(q.phases.stop)
	if !ok {
		g.undecided = append(g.undecided, pending...)
		return nil
	}
	results, err := g.complete(members)
	leave()

	for i, d := range members {
		if untried := g.conclude(d, results[i], err); untried {
			left = append(left, d)
		}
	}
	return left
}

func (g *group) complete(members []*delivery) ([]driver.Member, error) {
	q := g.runner
	bids := make([]driver.Bid, len(members))
	for i, d := range members {
		bids[i] = d.bid
	}
	var timeouts timeouts
	defer timeouts.stop()
	results, err := q.cfg.Store.(driver.Grouper).CompleteGroup(q.phases.stop, bids, q.route, func(i int, tx Tx) error {
		d := members[i]
		d.beginWork()
		defer d.inTx.Store(false)
		err := d.callTransactional(d.ctx, tx, &timeouts)
		g.calls++
		if d.result.HandlerTime > slowHandler {
			g.slowCalls++
		}
		return err
	})
	if g.slowCalls > max(g.calls/2, 2) {
		q.pauseGroups(slog.LevelInfo, "handlers are slow")
	}
	if err != nil && q.phases.stop.Err() == nil {
		q.cfg.Logger.WarnContext(q.phases.final, "a group did not commit, so its messages are handled one by one",
			"count", len(members), "error", errorText(err))
	}
	return results, err
}

// conclude settles a member, or leaves it undecided, or reports that the store has not tried it.
func (g *group) conclude(d *delivery, m driver.Member, groupErr error) (untried bool) {
	switch {
	case m.Unfit:
		g.runner.pauseGroups(slog.LevelWarn, "a handler runs a statement that cannot share its transaction")
	case errors.Is(m.Err, g.runner.timedOut): // It may have waited for a lock that another group held.
	case groupErr != nil: // The claims will tell what happened.
	case m.Err != nil && (is[permanent](m.Err) || d.isLastAttempt()):
		// It may have failed on what another member wrote. Only a failure in its own transaction is final.
	case m.Err != nil:
		g.settle(d.failed(m.Err))
		return false
	case m.Won:
		d.afterCommit.call()
		g.settle(d.done())
		return false
	case m.Claim.State == driver.Done && d.job.conflict(m.Claim.Fingerprint) == nil:
		g.settle(d.duplicate())
		return false
	case !m.Lost:
		return true
	}
	g.undecided = append(g.undecided, d)
	return false
}

package runtime

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A group takes a batch through shared transactions, for group_commit. It settles the plain cases:
// done, a duplicate, and a handler's own failure. Any other delivery is then decided alone, as if
// there had been no group.
type group struct {
	*station
	settle func(driver.Settlement)
	alone  []*delivery

	calls, slowCalls int
}

const (
	// slowHandler is the time past which handlers gain more from running side by side than from
	// sharing a commit.
	slowHandler = 20 * time.Millisecond
	// ungroupedTime is how long a station makes no groups once its handlers have proved slow or unfit.
	ungroupedTime = 10 * time.Second
)

// groups reports whether the next batch is to share a transaction. A limit counts handlers one by one.
func (s *station) groups() bool {
	_, able := s.Store.(driver.Grouper)
	until := s.ungroupedUntil.Load()
	return able && s.settings.GroupCommit && !s.limited() && (until == nil || time.Now().After(*until))
}

func (s *station) ungroup(level slog.Level, why string) {
	if first := s.ungroupedUntil.Swap(new(time.Now().Add(ungroupedTime))) == nil; first {
		s.Logger.Log(s.final, level, "group_commit pauses whenever "+why)
	}
}

// processGroup is process for each of msgs, but returns the deliveries that are still to be decided.
func (s *station) processGroup(msgs []*driver.Message, settle func(driver.Settlement)) (alone []*delivery) {
	g := group{station: s, settle: settle}
	var first, later []*delivery
	for _, msg := range msgs {
		d := s.newDelivery(msg)
		switch settlement, refused := d.read(); {
		case refused:
			settle(settlement)
		case msg.Attempt > 1 || msg.Dead || d.job.external: // It may be what failed a group, or crashed its process.
			g.alone = append(g.alone, d)
		case s.grouped.add(d.job.Key):
			first = append(first, d)
		default: // Its twin is in a group. Waiting for that in the database would hold up all of ours.
			later = append(later, d)
		}
	}
	pending := append(g.commit(first), later...)
	for _, d := range first {
		s.grouped.remove(d.job.Key)
	}
	for len(pending) > 0 {
		pending = g.commit(pending)
	}
	return g.alone
}

// commit runs one transaction, and returns the deliveries that are left for another.
func (g *group) commit(pending []*delivery) (left []*delivery) {
	if len(pending) < 2 || g.stop.Err() != nil || !g.groups() {
		g.alone = append(g.alone, pending...)
		return nil
	}
	var members []*delivery
	var bids []driver.Bid
	keys := make(map[string]bool, len(pending))
	for _, d := range pending {
		if keys[d.job.Key] {
			left = append(left, d)
		} else {
			keys[d.job.Key], members, bids = true, append(members, d), append(bids, d.bid)
		}
	}

	var timeouts timeouts
	defer timeouts.stop()
	results, err := g.Store.(driver.Grouper).CompleteGroup(g.stop, bids, g.route, func(i int, tx Tx) error {
		d := members[i]
		d.inTx.Store(true)
		defer d.inTx.Store(false)
		err := d.callTransactional(d.ctx, tx, &timeouts)
		if g.calls++; d.result.HandlerTime > slowHandler {
			g.slowCalls++
		}
		return err
	})
	if g.slowCalls > max(g.calls/2, 2) {
		g.ungroup(slog.LevelInfo, "handlers are slow")
	}
	if err != nil && g.stop.Err() == nil {
		g.Logger.Log(g.final, slog.LevelWarn, "a group did not commit, so its messages are handled one by one", "count", len(members), "error", errorText(err))
	}
	for i, d := range members {
		switch m := results[i]; {
		case m.Unfit:
			g.ungroup(slog.LevelWarn, "a handler runs a statement that cannot share its transaction")
			g.alone = append(g.alone, d)
		case errors.Is(m.Err, g.timedOut): // It may have waited for a lock that another group held.
			g.alone = append(g.alone, d)
		case m.Err != nil:
			g.settle(d.failed(m.Err))
		case err != nil: // The claims will tell what happened.
			g.alone = append(g.alone, d)
		case m.Won:
			g.settle(d.done())
		case m.Claim.State == driver.Done && d.job.conflict(m.Claim.Fingerprint) == nil:
			g.settle(d.duplicate())
		case m.Lost:
			g.alone = append(g.alone, d)
		default:
			left = append(left, d)
		}
	}
	return left
}

// A keySet holds the keys that are in a group of this process.
type keySet struct {
	mu   sync.Mutex
	keys map[string]struct{}
}

func (s *keySet) add(key string) (added bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keys == nil {
		s.keys = map[string]struct{}{}
	}
	_, present := s.keys[key]
	s.keys[key] = struct{}{}
	return !present
}

func (s *keySet) remove(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.keys, key)
}

package queue

import (
	"context"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

const (
	// announceEvery is the time between two announcements of a lane that gets many messages.
	announceEvery = 5 * time.Millisecond
	// announceBurst is how many sends in quick succession announce a quiet lane by themselves.
	announceBurst = 4
	// announceTimeout bounds the statements of the shared announcements. By then a consumer has polled.
	announceTimeout = time.Second
)

// An announcer limits how often the sends that commit by themselves tell other processes of a lane.
//
// PostgreSQL commits the transactions that notify one at a time, so they cannot share a write to its log. A send to
// a quiet lane still announces the lane in its own statement, which wakes a consumer soonest. The sends to a busy lane
// share an announcement that follows their commits. If that one is lost, a consumer's poll finds the messages.
type announcer struct {
	announce func(ctx context.Context, lane string) error

	flushing sync.Mutex // is held while the shared announcements are made

	mu      sync.Mutex
	quietAt map[string]time.Time // by lane; each announcement moves it announceEvery ahead
	pending map[string]struct{}  // the lanes that wait for a shared announcement
	closed  bool
}

func newAnnouncer(announce func(ctx context.Context, lane string) error) *announcer {
	return &announcer{announce: announce, quietAt: map[string]time.Time{}, pending: map[string]struct{}{}}
}

// allow reports whether a send may announce its lane by itself. If not, the caller must pass the lane to
// [announcer.schedule] once the send has ended.
func (a *announcer) allow(lane string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	ahead := max(a.quietAt[lane].Sub(now), 0)
	if ahead > (announceBurst-1)*announceEvery && !a.closed {
		return false
	}
	a.quietAt[lane] = now.Add(ahead + announceEvery)
	return true
}

// schedule has a lane announced within announceEvery.
func (a *announcer) schedule(lane string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.pending) == 0 {
		time.AfterFunc(announceEvery, a.flush)
	}
	a.pending[lane] = struct{}{}
}

// flush announces the lanes that are pending. A lane that is scheduled during that waits for the next flush.
func (a *announcer) flush() {
	a.flushing.Lock()
	defer a.flushing.Unlock()

	a.mu.Lock()
	lanes := a.pending
	a.pending = map[string]struct{}{}
	for lane := range lanes {
		a.quietAt[lane] = a.quietAt[lane].Add(announceEvery)
	}
	a.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), announceTimeout)
	defer cancel()
	for lane := range lanes {
		_ = a.announce(ctx, lane) // The messages are stored, and a consumer's poll finds them.
	}
}

// close announces the lanes that are pending, and lets each later send announce its own.
func (a *announcer) close() {
	a.mu.Lock()
	a.closed = true
	a.mu.Unlock()
	a.flush()
}

// Announcements collects the lanes that one send has left to a shared announcement. It is for a send that runs in a
// statement or a transaction of the store's own. It is not safe for concurrent use.
type Announcements struct {
	announcer *announcer
	lanes     []string
}

// NewAnnouncements returns the [Announcements] of a send. Call Schedule on them once the send has ended.
func (t *Table) NewAnnouncements() *Announcements { return &Announcements{announcer: t.announcer} }

// Postpone reports whether a lane is left to a shared announcement. Otherwise the send must announce the lane.
// Nil Announcements postpone nothing.
func (a *Announcements) Postpone(lane string) bool {
	if a == nil || a.announcer == nil || a.announcer.allow(lane) {
		return false
	}
	a.lanes = append(a.lanes, lane)
	return true
}

// Schedule has the postponed lanes announced soon. Call it after an error too, as the send may still have committed.
func (a *Announcements) Schedule() {
	for _, lane := range a.lanes {
		a.announcer.schedule(lane)
	}
}

// announceAlone announces a lane in a statement that commits by itself.
func (t *Table) announceAlone(ctx context.Context, lane string) error {
	return t.db.Write(ctx, sqldb.Normal, func(r sqldb.Runner) error {
		_, err := t.execAlone(r)(r.Context, r.Dialect.Expand(t.announceStatement()), lane)
		return err
	})
}

// Close makes the shared announcements that are pending.
func (t *Table) Close() {
	if t.announcer != nil {
		t.announcer.close()
	}
}

package queue

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// This file keeps the cost of a fetch from growing with the dead rows of its lane.
//
// PostgreSQL keeps the index entries of leased and deleted messages until a vacuum, which an old snapshot can hold up
// for any time. A search from the start of a lane reads them all. Once that is slow, a subscription searches from a
// bookmark: a position before which it has seen no message.
//
// A message can still appear behind a bookmark, because its due_at is taken before its transaction commits. So there
// are several bookmarks, each further back, and the last is the start of the lane. A check reads from one of them to
// the first due message, and moves that bookmark and the nearer ones there. The checks from each take at most a tenth
// of the time, so the later a send commits, the longer it may wait, but none is passed over for good.

// A position is a place in a lane. The zero value is its start.
type position struct{ dueAt, seq int64 }

func earlier(a, b position) position {
	if cmp.Or(cmp.Compare(a.dueAt, b.dueAt), cmp.Compare(a.seq, b.seq)) < 0 {
		return a
	}
	return b
}

// These are the bookmarks of a subscription.
const (
	nearMark  = iota // is the one from which it leases
	farMark          // finds most of the sends that applications make in their own transactions
	startMark        // never moves
)

// margins says how far each bookmark that moves stays behind the database's clock. A check from it finds each send
// that has committed within that time.
var margins = [startMark]time.Duration{nearMark: 50 * time.Millisecond, farMark: 2 * time.Second}

const (
	// slowSearch is the time in the server from which a search from the start is worth avoiding.
	slowSearch = time.Millisecond
	// pausePerSearch is the pause after a check from a bookmark, as a multiple of the time that it took.
	pausePerSearch = 9
	// checkInterval is the least time between two checks. While no bookmark is in use, only the time that is spent in
	// leases counts, so a quiet queue makes next to no checks.
	checkInterval = 20 * time.Millisecond
	// idleCheckInterval is the least time between two checks from the start that no message has prompted.
	idleCheckInterval = time.Second
)

// bookmarks decides where a subscription searches. It does no I/O, and is safe for concurrent use. The zero value
// searches from the start.
type bookmarks struct {
	mu    sync.Mutex
	marks [startMark + 1]struct {
		position
		notBefore time.Time // the earliest time of the next check from it
	}
	inUse   bool
	wasSlow bool          // whether the last check from the start was slow
	leasing time.Duration // spent in leases since the last check
	wakeAt  time.Time     // see [bookmarks.nextWake]
}

// A finding is the result of a check.
type finding struct {
	first position      // of the first due message, or of the present time if there is none
	now   int64         // on the database's clock
	took  time.Duration // in the server
}

func (b *bookmarks) position(mark int) position {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.marks[mark].position
}

// dueCheck returns the bookmark from which a check must precede the lease that is about to start, if there is one.
func (b *bookmarks) dueCheck(now time.Time) (mark int, isDue bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.inUse {
		return startMark, b.leasing >= checkInterval
	}
	for mark := startMark; mark >= nearMark; mark-- {
		if !now.Before(b.marks[mark].notBefore) {
			return mark, true
		}
	}
	b.wakeForChecksBehind(nearMark)
	return 0, false
}

// recordCheck moves the bookmarks after a check from one of them.
func (b *bookmarks) recordCheck(checked int, found finding, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.leasing = 0
	if checked == startMark {
		// One slow search may only show that the server was busy.
		isSlow := found.took >= slowSearch
		b.inUse, b.wasSlow = isSlow && b.wasSlow, isSlow
	}
	if !b.inUse {
		clear(b.marks[:])
		return
	}

	for mark := range min(checked+1, startMark) {
		b.marks[mark].position = earlier(found.first, position{dueAt: max(found.now-sqldb.Millis(margins[mark]), 0)})
	}
	b.marks[checked].notBefore = now.Add(pausePerSearch * found.took)
	for mark := range b.marks {
		b.marks[mark].notBefore = later(b.marks[mark].notBefore, now.Add(checkInterval))
	}

	if checked == startMark {
		b.wakeAt = later(b.marks[startMark].notBefore, now.Add(idleCheckInterval))
	} else {
		b.wakeForChecksBehind(checked)
	}
}

// wakeForChecksBehind is for a lease that has searched no further back than the given bookmark. The notification
// that prompted it may have been for a message behind that. The caller holds b.mu.
func (b *bookmarks) wakeForChecksBehind(searched int) {
	b.wakeAt = b.marks[startMark].notBefore
	if far := b.marks[farMark].notBefore; searched < farMark && far.Before(b.wakeAt) {
		b.wakeAt = far
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (b *bookmarks) recordLease(took time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.leasing += took
}

// nextWake returns when a fetch that is waiting must try to lease, although it has heard of no message, so that
// the lane is checked behind the near bookmark. It reports false if searches begin at the start anyway.
func (b *bookmarks) nextWake() (_ time.Time, isNeeded bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.wakeAt, b.inUse
}

// searchFrom returns the lowest due_at from which the next search of the lane should read, or 0 for its start.
// A fetch that waits on such searches must also stop at [bookmarks.nextWake].
func (s *subscription) searchFrom() int64 { return s.bookmarks.position(nearMark).dueAt }

// moveBookmarks makes the check that is due before a lease, if there is one.
func (s *subscription) moveBookmarks(ctx context.Context) error {
	if s.dialect.FindFirstDue == "" {
		return nil
	}
	mark, isDue := s.bookmarks.dueCheck(time.Now())
	if !isDue {
		return nil
	}

	from := s.bookmarks.position(mark)
	var found finding
	var micros int64
	err := s.db.Read(ctx, func(r sqldb.Runner) error {
		args := r.WithFreshPlan(s.lane, from.dueAt, from.seq)
		dest := []any{&found.first.dueAt, &found.first.seq, &found.now, &micros}
		_, err := r.First(s.filtered(s.dialect.FindFirstDue), args, dest...)
		return err
	})
	if err != nil {
		return err
	}
	found.took = time.Duration(micros) * time.Microsecond
	s.bookmarks.recordCheck(mark, found, time.Now())
	return nil
}

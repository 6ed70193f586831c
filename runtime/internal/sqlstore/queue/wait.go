package queue

import (
	"context"
	"math"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// This file has the part of a fetch that waits until a message is due.

const (
	// pauseAfterLostRace is how long a fetch waits when other consumers have taken the messages that it saw.
	pauseAfterLostRace = 5 * time.Millisecond
	// nothingDue stands for the time until a message that a later poll will find in time, if there is one.
	nothingDue time.Duration = math.MaxInt64
)

// A step is what a fetch does next.
type step int

const (
	readLane    step = iota // read first, so that an idle consumer takes no lock
	leaseSeen               // lease a message that a read has shown
	leaseLikely             // lease without having read, as after a notification
	checkWrite              // the same, for [Dialect.WriteCheck]
)

func (s *subscription) Fetch(ctx context.Context, limit int) ([]*driver.Message, error) {
	next := readLane
	if s.lastFetchFull.Load() {
		next = leaseLikely
	}
	for ctx.Err() == nil {
		// Watch before reading the table, so that a send between the read and the wait is not missed.
		notified, interval := s.notifier.Watch(s.lane, s.dialect.Poll)
		if next == readLane && s.takeWriteCheck() {
			next = checkWrite
		}
		msgs, dueIn, err := s.tryFetch(ctx, limit, next, s.table.poller.horizon(interval))
		if len(msgs) > 0 || err != nil {
			return msgs, err
		}

		next = readLane
		if dueIn > 0 {
			next, err = s.wait(ctx, notified, interval, dueIn)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// tryFetch leases the messages that are due. If there are none, it returns when the lane is worth reading again.
func (s *subscription) tryFetch(
	ctx context.Context, limit int, next step, horizon time.Duration,
) (msgs []*driver.Message, dueIn time.Duration, err error) {
	if next == readLane {
		dueIn, err = s.untilDue(ctx, horizon)
		if err != nil || dueIn > 0 {
			return nil, dueIn, err
		}
		next = leaseSeen
	}
	if err := ctx.Err(); err != nil {
		return nil, 0, err
	}

	msgs, err = s.lease(ctx, limit)
	s.lastFetchFull.Store(len(msgs) == limit)
	if next == checkWrite && err != nil && ctx.Err() == nil {
		s.table.poller.tellAll(news{err: err}) // The check was made for all lanes.
	}
	if next == leaseSeen {
		return msgs, pauseAfterLostRace, err
	}
	return msgs, 0, err
}

// takeWriteCheck reports whether the caller must make the write that [Dialect.WriteCheck] asks for.
func (s *subscription) takeWriteCheck() bool {
	if s.dialect.WriteCheck == 0 {
		return false
	}
	last := s.table.lastLease.Load()
	isDue := last == nil || time.Since(*last) > s.dialect.WriteCheck
	return isDue && s.table.lastLease.CompareAndSwap(last, new(time.Now()))
}

// untilDue returns the time until the next message is due, or nothingDue if that is beyond the horizon.
func (s *subscription) untilDue(ctx context.Context, horizon time.Duration) (time.Duration, error) {
	const due = `SELECT due_at - {now} FROM qgen_messages
		WHERE lane = ?{filter} AND due_at >= ? AND due_at <= {now} + ? ORDER BY due_at LIMIT 1`
	query, args := s.db.Dialect().Inline(s.filtered(due), s.lane, s.searchFrom(), sqldb.Millis(horizon))
	var millis int64
	var found bool
	err := s.db.Read(ctx, func(r sqldb.Runner) (err error) {
		found, err = r.First(query, r.WithFreshPlan(args...), &millis)
		return err
	})
	if !found {
		return nothingDue, err
	}
	return sqldb.FromMillis(millis), err
}

// wait returns when the lane may have a message due, which is after dueIn at the latest. Meanwhile the lane is polled
// once in each interval, by this call or by another.
func (s *subscription) wait(
	ctx context.Context, notified <-chan struct{}, interval, dueIn time.Duration,
) (step, error) {
	p := s.table.poller
	w := p.join(s)
	defer p.leave(w)

	var due, checkDue, pollDue <-chan time.Time
	if dueIn != nothingDue {
		due = time.After(dueIn)
	}
	if at, isNeeded := s.bookmarks.nextWake(); isNeeded { // Only a lease looks behind the bookmark.
		checkDue = time.After(time.Until(at))
	}
	turn := p.turn
	defer func() {
		if turn == nil {
			<-p.turn
		}
	}()

	for {
		select {
		case <-ctx.Done():
			return readLane, ctx.Err()
		case <-notified:
			return leaseLikely, nil
		case <-checkDue:
			return leaseLikely, nil
		case <-due:
			return readLane, nil
		case n := <-w.news:
			switch {
			case n.err != nil || n.timedOut:
				return readLane, n.err
			case n.dueIn <= 0:
				return leaseSeen, nil
			}
			due = time.After(n.dueIn)
		case turn <- struct{}{}:
			turn = nil
			pollDue = time.After(interval - p.longestUnread())
		case <-pollDue:
			if s.takeWriteCheck() {
				return checkWrite, nil
			}
			pollDue = time.After(p.pollIfDue(ctx, interval))
		}
	}
}

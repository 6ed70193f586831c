package queue

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A poller reads, with one query, when each lane that a fetch waits for next has a message due.
//
// It has no goroutine. One of the waiting fetches has the turn, and polls for all. When that fetch stops waiting,
// the one that has waited longest gets the turn.
type poller struct {
	db      *sqldb.DB
	query   PollQuery
	isQuiet func() bool // see [Config.IsQuiet]; may be nil

	turn chan struct{} // has an element while a fetch has the turn

	mu      sync.Mutex
	waiters map[*waiter]time.Time // with the time at which the lane of each was last read
}

// A waiter is a fetch that has found no message due.
type waiter struct {
	sub  *subscription
	news chan news // has room for one; what does not fit is dropped, and the next poll finds it again
}

// The news for a waiter is a message that is due within the poll's horizon, or a failure.
type news struct {
	dueIn    time.Duration
	timedOut bool // whether the poll got no answer, so that the waiter must read its own lane
	err      error
}

func (w *waiter) tell(n news) {
	select {
	case w.news <- n:
	default:
	}
}

const (
	// pollTimeout ends a poll that hangs, as on a dead connection, so that it does not hold up all lanes.
	pollTimeout = 5 * time.Second
	// maxLanesPerQuery keeps a poll far below any database's limit on the size of a statement.
	maxLanesPerQuery = 2048
)

func newPoller(db *sqldb.DB, config Config) *poller {
	return &poller{
		db:      db,
		query:   config.Dialect.PollQuery,
		isQuiet: config.IsQuiet,
		turn:    make(chan struct{}, 1),
		waiters: map[*waiter]time.Time{},
	}
}

// horizon returns how far a read must look ahead, which is the longest time until the next poll.
func (p *poller) horizon(interval time.Duration) time.Duration {
	if p.isQuiet != nil {
		return 2 * interval
	}
	return interval
}

// join adds a waiter for a lane that has just been read. The caller must call leave.
func (p *poller) join(sub *subscription) *waiter {
	w := &waiter{sub: sub, news: make(chan news, 1)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiters[w] = time.Now()
	return w
}

func (p *poller) leave(w *waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.waiters, w)
}

// longestUnread returns the longest time for which the lane of a waiter has not been read.
func (p *poller) longestUnread() (longest time.Duration) {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, readAt := range p.waiters {
		longest = max(longest, now.Sub(readAt))
	}
	return longest
}

func (p *poller) listWaiters() []*waiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.waiters))
}

func (p *poller) tellAll(n news) {
	for _, w := range p.listWaiters() {
		w.tell(n)
	}
}

// pollIfDue polls if a lane has not been read for an interval, and returns when to call it again. The caller must
// have the turn.
func (p *poller) pollIfDue(ctx context.Context, interval time.Duration) (next time.Duration) {
	unread, horizon := p.longestUnread(), p.horizon(interval)
	switch {
	case unread < interval:
		return interval - unread
	case unread < horizon && p.isQuiet():
		return horizon - unread
	}

	waiters := p.listWaiters()
	pollCtx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	err := p.poll(pollCtx, waiters, horizon)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return interval // That concerns only the caller. The next waiter gets the turn, and polls at once.
	case pollCtx.Err() != nil:
		p.tellAll(news{timedOut: true})
	default:
		p.tellAll(news{err: err})
	}
	p.markRead(waiters)
	return interval - p.longestUnread()
}

func (p *poller) markRead(waiters []*waiter) {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range waiters {
		if _, isWaiting := p.waiters[w]; isWaiting {
			p.waiters[w] = now
		}
	}
}

// poll reads the lanes of the waiters, and tells those that have a message due within the horizon.
func (p *poller) poll(ctx context.Context, waiters []*waiter, horizon time.Duration) error {
	perQuery := maxLanesPerQuery
	if maxArgs := p.db.Dialect().MaxArgs; maxArgs > 0 {
		perQuery = maxArgs / 2 // A PollQuery may have up to two arguments for each lane.
	}
	for part := range slices.Chunk(waiters, perQuery) {
		dueIn, err := p.read(ctx, part, horizon)
		if err != nil {
			return err
		}
		for _, w := range part {
			if d, isDue := dueIn[source{lane: w.sub.lane, filter: w.sub.filter}]; isDue {
				w.tell(news{dueIn: d})
			}
		}
	}
	return nil
}

// A source is what a subscription reads.
type source struct{ lane, filter string }

// read returns the time until the first message of each source that has one due within the horizon. Its query has a
// part for each filter. Only a relay has one, so there are few.
func (p *poller) read(ctx context.Context, waiters []*waiter, horizon time.Duration) (map[source]time.Duration, error) {
	lanes := map[string]map[string]int64{} // by filter
	for _, w := range waiters {
		s := w.sub
		if lanes[s.filter] == nil {
			lanes[s.filter] = map[string]int64{}
		}
		lowest := s.searchFrom()
		if other, isShared := lanes[s.filter][s.lane]; isShared {
			lowest = min(lowest, other)
		}
		lanes[s.filter][s.lane] = lowest
	}

	filters := slices.Sorted(maps.Keys(lanes))
	var parts []string
	var args []any
	for i, filter := range filters {
		part, partArgs := p.query(lanes[filter], sqldb.Millis(horizon))
		parts = append(parts, strings.NewReplacer("{part}", strconv.Itoa(i), "{filter}", filter).Replace(part))
		args = append(args, partArgs...)
	}
	query, args := p.db.Dialect().Inline(strings.Join(parts, " UNION ALL "), args...)

	dueIn := map[source]time.Duration{}
	err := p.db.Read(ctx, func(r sqldb.Runner) error {
		var part int
		var lane string
		var millis int64
		return r.Each(query, r.WithFreshPlan(args...), []any{&part, &lane, &millis}, func() {
			dueIn[source{lane: lane, filter: filters[part]}] = sqldb.FromMillis(millis)
		})
	})
	return dueIn, err
}

package queue

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A subscription reads one lane. It implements [driver.Subscription] and [driver.Poller].
type subscription struct {
	table    *Table
	db       *sqldb.DB
	dialect  *Dialect
	notifier *Notifier

	lane        string
	filter      string // a further condition for its messages, which starts with AND; or empty
	leaseMillis int64
	bookmarks   bookmarks
	fitting     atomic.Int64 // the [fittingCount] of the last messages that it has leased, or 0

	lastFetchFull atomic.Bool // whether the last fetch reached its limit, so more is likely due
}

// Subscribe returns a subscription to one of the store's own queues.
func (t *Table) Subscribe(c driver.Consumer) driver.Subscription {
	return t.subscribe(t.Lane(driver.Route{}, c.Queue.Name), "", c.Lease)
}

func (t *Table) subscribe(lane, filter string, lease time.Duration) *subscription {
	return &subscription{
		table:       t,
		db:          t.db,
		dialect:     &t.config.Dialect,
		notifier:    t.config.Notifier,
		lane:        lane,
		filter:      filter,
		leaseMillis: sqldb.Millis(lease),
	}
}

func (s *subscription) Close() error { return nil }

// maxPollBytes bounds the total size of the bodies that Poll returns, unless it returns only one.
// A Worker holds several copies of each body, and has little memory.
const maxPollBytes = 1 << 20

// Poll implements [driver.Poller].
func (s *subscription) Poll(ctx context.Context, limit int) ([]*driver.Message, error) {
	if err := s.moveBookmarks(ctx); err != nil {
		return nil, err
	}
	const query = "SELECT LENGTH(body) FROM qgen_messages WHERE " + IsDue + " AND due_at >= ?" + inOrderUpToLimit
	var fitting int
	err := s.db.Read(ctx, func(r sqldb.Runner) error {
		var size, total int
		fitting = 0
		return r.Each(s.filtered(query), r.WithFreshPlan(s.lane, s.searchFrom(), limit), []any{&size}, func() {
			total += size
			if fitting == 0 || total <= maxPollBytes {
				fitting++
			}
		})
	})
	if err != nil || fitting == 0 {
		return nil, err
	}
	return s.lease(ctx, fitting)
}

// lease leases up to limit due messages, and returns them in the order in which they were sent.
func (s *subscription) lease(ctx context.Context, limit int) ([]*driver.Message, error) {
	if err := s.moveBookmarks(ctx); err != nil {
		return nil, err
	}
	defer func(began time.Time) { s.bookmarks.recordLease(time.Since(began)) }(time.Now())

	if s.dialect.LeaseGrace > 0 {
		var cancel context.CancelFunc
		ctx, cancel = sqldb.WithGrace(ctx, s.dialect.LeaseGrace)
		defer cancel()
	}
	s.table.lastLease.Store(new(time.Now()))

	// A search locks and measures as many rows as its limit allows, also those that then do not fit.
	if fitting := s.fitting.Load(); fitting > 0 {
		limit = min(limit, int(fitting))
	}
	msgs, err := s.dialect.Lease.lease(ctx, s, newToken(), limit)
	if err != nil || len(msgs) == 0 {
		return nil, err
	}
	s.fitting.Store(int64(fittingCount(msgs)))
	slices.SortFunc(msgs, func(a, b *driver.Message) int { return cmp.Compare(receiptOf(a).seq, receiptOf(b).seq) })
	return msgs, nil
}

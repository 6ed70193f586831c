package completer

import (
	"context"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/claims"
)

// A Combiner makes one call to the database for the deliveries that need the same thing at about the same time.
type Combiner interface {
	driver.Combiner
	// Lookup implements the method of [driver.Claims].
	Lookup(ctx context.Context, scope, key string) (driver.Claim, error)
	// Acquire implements the method of [driver.Claims].
	Acquire(ctx context.Context, b driver.Bid) (won bool, _ error)
	// MarkDone implements [driver.Claims.Complete] for work that is nil.
	MarkDone(ctx context.Context, b driver.Bid) (won bool, _ error)
}

func (c *buffered) Lookup(ctx context.Context, scope, key string) (driver.Claim, error) {
	found, err := c.lookups.Do(ctx, driver.Bid{Scope: scope, Key: key})
	return found.Claim, err
}

func (c *buffered) Acquire(ctx context.Context, b driver.Bid) (bool, error) {
	if b.Replaces != "" {
		return c.claims.Acquire(ctx, b)
	}
	return c.acquires.Do(ctx, b)
}

func (c *buffered) MarkDone(ctx context.Context, b driver.Bid) (bool, error) {
	return c.commit(ctx, b, driver.Route{}, func(driver.Tx) error { return nil }, func() {})
}

// lookaheadLife is how long what LookAhead has read stands in for a lookup. The commit is safe however old that is,
// but a handler should not run for a key that another process has finished long before.
const lookaheadLife = 10 * time.Second

// A lookahead holds what was found for the keys of one batch.
type lookahead struct {
	completer *buffered
	readAt    time.Time

	mu      sync.Mutex
	found   map[subject]claims.Found // each until its first call of Complete
	highest map[string]string        // by entity, among the bids that Complete has got
}

// A subject is what a bid is about. Two messages with one key may name different entities.
type subject struct{ key, entity string }

func (c *buffered) LookAhead(ctx context.Context, bids []driver.Bid) (driver.Lookahead, error) {
	found, err := c.lookUpAll(ctx, bids)
	if err != nil {
		return nil, err
	}
	l := &lookahead{completer: c, readAt: time.Now(), found: map[subject]claims.Found{}, highest: map[string]string{}}
	for i, b := range bids {
		l.found[subject{b.Key, b.Entity}] = found[i]
	}
	return l, nil
}

// Complete implements [driver.Lookahead]. It looks a bid up again only if what was read ahead no longer serves.
func (l *lookahead) Complete(
	ctx context.Context, b driver.Bid, route driver.Route, work func(driver.Tx) error, onQueued func(),
) (bool, error) {
	found, isCurrent := l.take(b)
	if !isCurrent {
		return l.completer.complete(ctx, b, route, work, onQueued)
	}
	if wins, err := wouldWin(b, found); !wins {
		return false, err
	}
	return l.completer.commit(ctx, b, route, work, onQueued)
}

// take returns what was found for a bid. That is not current if it is old, or if the batch has already had a bid for
// the same key or for a higher version of the entity, which may have committed since.
func (l *lookahead) take(b driver.Bid) (_ claims.Found, isCurrent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	found, isFirst := l.found[subject{b.Key, b.Entity}]
	delete(l.found, subject{b.Key, b.Entity})
	isOvertaken := b.Version < l.highest[b.Entity]
	l.highest[b.Entity] = max(l.highest[b.Entity], b.Version)
	return found, isFirst && !isOvertaken && time.Since(l.readAt) < lookaheadLife
}

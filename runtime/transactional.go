package runtime

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/qgen-go/qgen/runtime/driver"
)

// runTransactional commits the claim and the handler's work as one.
func (d *delivery) runTransactional(ctx context.Context) (_ driver.Settlement, ended bool) {
	var timeouts timeouts
	defer timeouts.stop()
	bid := d.bid
	bid.NoWait = true // waiting for another process's transaction would take a worker and a connection
	result := d.complete(d.phases.stop, bid, func(tx Tx) error { return d.callTransactional(ctx, tx, &timeouts) })
	switch err := result.err; {
	case err != nil && !result.started:
		return d.cannotClaim(err), true
	case result.endedByOutage() && !errors.Is(err, d.runner.timedOut):
		return d.failed(interruption{err}), true
	case result.rolledBack():
		return d.failed(err), true
	case err != nil: // Even after the last attempt: the claim tells the next delivery what happened.
		err = fmt.Errorf("the commit failed, and may have happened: %w", err)
		return d.retry(err, d.history.afterInterruption()), true
	case !result.won:
		return driver.Settlement{}, false
	}
	return d.done(), true
}

// callTransactional starts the timeout with the handler, and not while it waits for the database.
func (d *delivery) callTransactional(ctx context.Context, tx Tx, timeouts *timeouts) error {
	ctx, cancel := d.withTimeout(ctx)
	*timeouts = append(*timeouts, cancel)
	public := d.public()
	return d.callHandler(ctx, func() error { return d.job.call(ctx, tx, public) })
}

// timeouts are stopped only after the commit: a driver may drop its connection when the context of
// an open query ends.
type timeouts []context.CancelFunc

func (t *timeouts) stop() {
	for _, cancel := range *t {
		cancel()
	}
}

// A completion is how a call of the store's Complete has ended.
type completion struct {
	won     bool
	started bool  // whether the work was called
	workErr error // what the work returned
	err     error // what the store returned
}

// rolledBack reports whether the work has run, and is known not to be committed.
func (c completion) rolledBack() bool {
	return c.workErr != nil || c.started && errors.Is(c.err, driver.ErrRolledBack)
}

// endedByOutage reports whether the store blames the rollback on an outage. The work may also return
// such an error by itself, from another server.
func (c completion) endedByOutage() bool {
	return c.rolledBack() && errors.Is(c.err, driver.ErrUnavailable) && !errors.Is(c.workErr, driver.ErrUnavailable)
}

// complete calls the store's Complete, through any outage that comes before the work has started.
func (d *delivery) complete(ctx context.Context, bid driver.Bid, work func(Tx) error) (c completion) {
	defer d.inTx.Store(false)
	beginErr := d.runner.retrier.throughOutage(ctx, "begin a transaction", func() error {
		c.won, c.err = d.store.Complete(ctx, bid, d.runner.route, func(tx Tx) error {
			if !d.job.external && d.abandoned != nil { // The store wants a second run, and the first goes on.
				return c.workErr
			}
			c.started = true
			d.beginWork()
			c.workErr = work(tx)
			return c.workErr
		})
		if errors.Is(c.err, driver.ErrUndone) && (d.job.external || d.abandoned == nil) {
			c.started, c.workErr = false, nil
		}
		if c.started {
			return nil
		}
		return c.err
	})
	if beginErr != nil {
		c.err = beginErr
	}
	if c.started && !c.rolledBack() && (c.won || c.err != nil) {
		d.afterCommit.call()
	}
	return c
}

// beginWork is called each time that the user's code gets a transaction.
func (d *delivery) beginWork() {
	d.inTx.Store(true)
	d.afterCommit.take() // those of a transaction that was rolled back
}

// callbacks is a list of functions that is safe for concurrent use.
type callbacks struct {
	mu   sync.Mutex
	list []func()
}

func (c *callbacks) add(fn func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.list = append(c.list, fn)
}

// take empties the list, and returns what it held.
func (c *callbacks) take() []func() {
	c.mu.Lock()
	defer c.mu.Unlock()
	list := c.list
	c.list = nil
	return list
}

func (c *callbacks) call() {
	for _, fn := range c.take() {
		fn()
	}
}

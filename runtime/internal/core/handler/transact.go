package handler

import (
	"cmp"
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A transactionEnd is how a call of the store's Complete has ended.
type transactionEnd struct {
	won         bool  // whether the bid has won the key
	stale       bool  // whether the store has refused the bid for its version; the other fields are then zero
	workStarted bool  // whether the user's code was called
	workErr     error // what the user's code returned
	err         error // what the store returned
}

// rolledBack reports whether the user's code has run, and its writes are known not to be committed.
func (t transactionEnd) rolledBack() bool {
	return t.workErr != nil || (t.workStarted && errors.Is(t.err, driver.ErrRolledBack))
}

// failure returns why the transaction was rolled back. It is not nil, even if a store has dropped the error.
func (t transactionEnd) failure() error { return cmp.Or(t.err, t.workErr) }

// commitUnknown reports whether the commit has failed in a way that does not rule out its success.
func (t transactionEnd) commitUnknown() bool { return t.workStarted && t.err != nil && !t.rolledBack() }

// foundStale reports whether the store has refused the bid for its version. It does not count if the user's code
// has returned such an error.
func (t transactionEnd) foundStale() bool {
	return errors.Is(t.err, driver.ErrStale) && !errors.Is(t.workErr, driver.ErrStale)
}

// endedByOutage reports whether the store blames the rollback on an outage. It does not count if the user's
// code has returned such an error by itself, since that may come from another server.
func (t transactionEnd) endedByOutage() bool {
	return t.rolledBack() &&
		errors.Is(t.err, driver.ErrUnavailable) &&
		!errors.Is(t.workErr, driver.ErrUnavailable)
}

// transact marks the key done and calls work, in one transaction of the store. It waits out an outage that
// comes before work has started. After that it tries nothing again, and returns how the transaction has ended.
func (c *Call) transact(ctx context.Context, bid driver.Bid, work func(driver.Tx) error) transactionEnd {
	defer c.leaveTransaction()

	var end transactionEnd
	// A store may stop work at a statement that needs another kind of transaction, and call it a second time.
	callWork := func(tx driver.Tx) error {
		if !c.mayCallAgain() {
			return end.workErr
		}
		end.workStarted = true
		c.enterTransaction()
		end.workErr = work(tx)
		return end.workErr
	}
	beginErr := c.runner.Retrier.Do(ctx, "begin a transaction", func() error {
		end.won, end.err = c.complete(ctx, bid, c.runner.Route, callWork)
		if end.foundStale() {
			end = transactionEnd{stale: true}
			return nil
		}
		if errors.Is(end.err, driver.ErrUndone) && c.mayCallAgain() {
			// The store has stopped work and could not call it again, so it is as if work had never started.
			end.workStarted = false
			end.workErr = nil
		}
		if end.workStarted {
			return nil
		}
		return end.err
	})
	if beginErr != nil {
		end.err = beginErr
	}

	committed := end.workStarted && end.won && !end.rolledBack()
	if committed || end.commitUnknown() {
		c.runAfterCommit()
	}
	return end
}

func (c *Call) complete(ctx context.Context, b driver.Bid, r driver.Route, work func(driver.Tx) error) (bool, error) {
	if c.req.Complete != nil {
		return c.req.Complete(ctx, b, r, work)
	}
	return c.runner.Store.Complete(ctx, b, r, work)
}

// mayCallAgain reports whether the user's code may be given a transaction. A transactional handler may not
// while an earlier call of it is still running.
func (c *Call) mayCallAgain() bool { return c.req.Job.External || c.execution.Abandoned == nil }

package handler

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

const (
	// minCommitTime is how long the function that is passed to Commit may run, even if the handler has less
	// time left.
	minCommitTime = 30 * time.Second
	// maxCommitTries is how often that function is called while outages end its transaction.
	maxCommitTries = 3
)

var (
	errCommitNotAllowed = errors.New("qgen: Delivery.Commit can succeed only once, before the handler returns")
	errCommitUnfinished = errors.New("the handler returned during its Commit")
	errCommitTimedOut   = errors.New("the function of Delivery.Commit timed out")
)

// A committer implements Delivery.Commit for one run of an external handler. The handler may call it from
// any goroutine.
type committer struct {
	call       *Call
	handlerCtx context.Context // is set before the handler starts

	mu         sync.Mutex
	inProgress chan struct{} // is closed when the running Commit ends; nil if none is running
	committed  bool          // whether a Commit has succeeded
	commitErr  error         // why the last Commit has not succeeded, or not yet
	returned   bool          // whether the handler has returned
}

func (c *committer) commit(ctx context.Context, fn func(driver.Tx) error) error {
	if !c.begin() {
		return errCommitNotAllowed
	}
	err := c.transact(ctx, fn)
	c.end(err)
	return err
}

// begin notes that a Commit is running, and reports false if none may start.
func (c *committer) begin() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inProgress != nil || c.committed || c.returned {
		return false
	}
	c.inProgress = make(chan struct{})
	c.commitErr = errCommitUnfinished
	return true
}

func (c *committer) end(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.inProgress)
	c.inProgress = nil
	c.committed = err == nil
	c.commitErr = err
}

// transact commits what fn writes together with the mark that the key is done. The effect has happened by
// now, so only the end of a shutdown stops it, and not the end of ctx.
func (c *committer) transact(ctx context.Context, fn func(driver.Tx) error) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	stopWatching := context.AfterFunc(c.call.runner.Phases.Final, cancel)
	defer stopWatching()

	bid := bidForDone(*c.call.req.Bid)
	for try := 1; ; try++ {
		txn := c.call.transact(ctx, bid, func(tx driver.Tx) error { return c.callFunction(ctx, tx, fn) })
		// Another try is safe even if the commit has happened: the key is then done, and fn is not called.
		if !txn.endedByOutage() && !txn.commitUnknown() {
			return txn.err
		}
		if try == maxCommitTries {
			return protocol.Interrupted(txn.err)
		}
	}
}

func (c *committer) callFunction(ctx context.Context, tx driver.Tx, fn func(driver.Tx) error) error {
	if outliver, ok := tx.(driver.Outliver); ok {
		outliver.Outlive(c.handlerCtx)
	}
	deadline, _ := c.handlerCtx.Deadline()
	ctx, cancel := context.WithTimeoutCause(ctx, max(time.Until(deadline), minCommitTime), errCommitTimedOut)
	defer cancel()
	_, err := c.call.runner.Supervisor.Call(ctx, func() error { return fn(tx) })
	return err
}

// handlerReturned takes what the handler has returned, and returns the result that counts.
// No Commit can start after it.
func (c *committer) handlerReturned(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.returned = true
	if c.commitErr != nil {
		return c.call.runner.Policy.ErrorAfterFailedCommit(err, c.commitErr)
	}
	return err
}

// A commitState says how a handler's last call of Commit has ended.
type commitState int

const (
	commitNotCalled commitState = iota
	commitSucceeded
	commitFailed
)

// wait returns once no Commit is running.
func (c *committer) wait() commitState {
	c.mu.Lock()
	inProgress := c.inProgress
	c.mu.Unlock()
	if inProgress != nil {
		<-inProgress
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.committed:
		return commitSucceeded
	case c.commitErr != nil:
		return commitFailed
	default:
		return commitNotCalled
	}
}

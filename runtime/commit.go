package runtime

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

const (
	// minCommitTime is how long the function of a Commit may run, however little its handler has left.
	minCommitTime = 30 * time.Second
	// commitTries is how often that function is called while outages end its transaction.
	commitTries = 3
)

// A committer is [Delivery.Commit] for one run of a handler.
type committer struct {
	delivery *delivery
	handler  context.Context

	mu             sync.Mutex
	inProgress     chan struct{} // is closed when the Commit ends; nil if none is running
	done, returned bool
	unrecordedWork error
}

func (c *committer) commit(ctx context.Context, fn func(Tx) error) error {
	c.mu.Lock()
	if c.inProgress != nil || c.done || c.returned {
		c.mu.Unlock()
		return errors.New("qgen: Delivery.Commit can succeed only once, before the handler returns")
	}
	c.inProgress, c.unrecordedWork = make(chan struct{}), errors.New("the handler returned during its Commit")
	c.mu.Unlock()

	err := c.complete(ctx, fn)
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.inProgress)
	c.inProgress, c.done, c.unrecordedWork = nil, err == nil, err
	return err
}

// complete commits fn with the mark that the key is done. Only the end of a shutdown stops it.
func (c *committer) complete(ctx context.Context, fn func(Tx) error) error {
	d := c.delivery
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(d.phases.final, cancel)()
	for try := 1; ; try++ {
		result := d.complete(ctx, d.finalBid(), func(tx Tx) error { return c.call(ctx, tx, fn) })
		outcomeUnknown := result.started && result.err != nil && !result.rolledBack()
		switch {
		case !result.endedByOutage() && !outcomeUnknown:
			return result.err
		case try == commitTries:
			return interruption{result.err}
		}
	}
}

func (c *committer) call(ctx context.Context, tx Tx, fn func(Tx) error) error {
	if outliver, ok := tx.(driver.Outliver); ok {
		outliver.Outlive(c.handler)
	}
	deadline, _ := c.handler.Deadline()
	limit := max(time.Until(deadline), minCommitTime)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errors.New("the function of Delivery.Commit timed out"))
	defer cancel()
	_, err := c.delivery.runner.supervisor.call(ctx, func() error { return fn(tx) })
	return err
}

// wait returns once no Commit is running, and reports whether one has succeeded.
func (c *committer) wait() bool {
	c.mu.Lock()
	inProgress := c.inProgress
	c.mu.Unlock()
	if inProgress != nil {
		<-inProgress
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.done
}

// verdict returns the handler's result. Success after a failed Commit is a failure: marking the
// key done would lose what the Commit was to write.
func (c *committer) verdict(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.returned = true
	if c.unrecordedWork == nil {
		return err
	}
	if err == nil {
		err = fmt.Errorf("the handler ignored the failure of its Commit: %w", c.unrecordedWork)
	}
	if c.delivery.settings.HoldInDoubt { // Commit follows the effect, so no error can now say that there was none
		return errors.New(errorText(err))
	}
	return err
}

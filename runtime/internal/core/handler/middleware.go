package handler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
	"github.com/qgen-go/qgen/runtime/internal/core/supervise"
)

// A Middleware is the user's code around a handler. Package runtime states what it may rely on.
type Middleware func(ctx context.Context, info Info, next Next) error

// Next runs what is inside a middleware: the following middleware, or else the handler.
type Next = func(context.Context) error

var (
	errNextTwice = errors.New("qgen: a middleware can call next only once; return the error to have it retried")
	errNextLate  = errors.New("qgen: a middleware cannot call next after it has returned")
)

// A chain is one run of a handler inside its middleware.
type chain struct {
	call   *Call
	ctx    context.Context // what the handler would get without middleware
	info   Info
	handle Next

	mu         sync.Mutex
	state      protocol.HandlerState
	handlerErr error
}

// executeInMiddleware is [Call.execute] for a runner that has middleware. It returns the error that counts.
func (c *Call) executeInMiddleware(ctx context.Context, info Info, handle Next) error {
	ch := &chain{call: c, ctx: ctx, info: info, handle: handle}
	err := c.execute(ctx, func() error {
		defer waitIfPastDeadline(ctx) // The context from limit may have ended first, and only ctx says why.
		return ch.run(ctx, 0)
	})
	if !c.req.Job.External {
		return err // Any error rolls the handler's writes back.
	}

	if abandoned := c.execution.Abandoned; abandoned != nil {
		abandoned.afterMiddleware = ch.externalResult
	}
	result := ch.externalResult(err)
	if result == nil && err != nil {
		c.runner.Logger.WarnContext(ctx, "ignored a middleware's error, as the external handler has succeeded",
			"key", info.Key, "id", info.ID, "error", errtext.Of(err))
	}
	return result
}

// externalResult takes the error of the outermost middleware, and returns the one that counts.
func (ch *chain) externalResult(err error) error {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	result := protocol.MiddlewareResult{Err: err, Handler: ch.state, HandlerErr: ch.handlerErr}
	return ch.call.runner.Policy.ErrorAfterMiddleware(result)
}

// run runs the middleware with index i, and all that is inside it. It returns nil only if they have all
// succeeded. However it ends, none of them is running by then, or can start later.
func (ch *chain) run(ctx context.Context, i int) error {
	middleware := ch.call.runner.Middleware
	if i == len(middleware) {
		return ch.runHandler(ctx)
	}

	next := &nextOnce{run: func(ctx context.Context) error { return ch.run(ch.limit(ctx), i+1) }}
	defer next.closeAndWait()
	if err := middleware[i](ctx, ch.info, next.call); err != nil {
		return err
	}
	if err := next.close(); err != nil {
		return fmt.Errorf("Config.Middleware[%d] returned nil, but %w", i, err)
	}
	return nil
}

func (ch *chain) runHandler(ctx context.Context) (err error) {
	if !ch.startHandler() {
		return fmt.Errorf("the handler was not started: %w", context.Cause(ch.ctx))
	}
	supervise.Protect(func() error { return ch.handle(ctx) }, func(result error) {
		ch.mu.Lock()
		defer ch.mu.Unlock()
		ch.state = protocol.HandlerEnded
		ch.handlerErr = result
		err = result
	})
	return err
}

// startHandler notes that the handler starts. It reports false if the middleware has taken so long that the
// context has ended: the delivery may have been settled by now, or have lost its claim.
func (ch *chain) startHandler() bool {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if ch.ctx.Err() != nil {
		return false
	}
	ch.state = protocol.HandlerRunning
	return true
}

// limit takes the context that a middleware has passed to next, which need not be derived from its own. It returns
// one with the same values, which also leads to the call, and ends with ch.ctx at the latest.
func (ch *chain) limit(ctx context.Context) context.Context {
	if FromContext(ctx) != ch.call {
		ctx = context.WithValue(ctx, callKey{}, ch.call)
	}
	if ctx.Done() == ch.ctx.Done() {
		return ctx
	}

	deadline, _ := ch.ctx.Deadline()
	ctx, cancel := context.WithCancelCause(ctx)
	ctx, stopTimer := context.WithDeadlineCause(ctx, deadline, ch.call.runner.Timeout.cause)
	context.AfterFunc(ch.ctx, func() { // This always runs: ch.ctx is cancelled once the result is recorded.
		waitIfPastDeadline(ctx) // To cancel it first would give the handler context.Canceled for a timeout.
		cancel(context.Cause(ch.ctx))
		stopTimer()
	})
	return ctx
}

// waitIfPastDeadline waits for the end of a context whose deadline has passed. Its timer can be a moment late.
func waitIfPastDeadline(ctx context.Context) {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
}

// A nextOnce is the function next of one middleware, which may call it from any goroutine.
type nextOnce struct {
	run     Next
	running sync.WaitGroup

	mu     sync.Mutex
	closed bool // whether the middleware has returned
	called bool
	ended  bool
	err    error // of run, once it has ended
}

func (n *nextOnce) call(ctx context.Context) (err error) {
	if err := n.begin(); err != nil {
		return err
	}
	defer n.running.Done()
	// A panic must not pass: on a goroutine that the middleware has started, it would end the process.
	supervise.Protect(func() error { return n.run(ctx) }, func(result error) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.ended = true
		n.err = result
		err = result
	})
	return err
}

// begin notes that run starts, or returns why it may not.
func (n *nextOnce) begin() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.closed:
		return errNextLate
	case n.called && n.err != nil:
		return fmt.Errorf("%w; the first call failed with: %w", errNextTwice, n.err)
	case n.called:
		return errNextTwice
	}
	n.called = true
	n.running.Add(1)
	return nil
}

// close refuses all later calls. It returns nil if a call has succeeded by now, and otherwise says why none has.
func (n *nextOnce) close() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	switch {
	case !n.called:
		return errors.New("it did not call next")
	case !n.ended:
		return errors.New("next was still running")
	case n.err != nil:
		return fmt.Errorf("next had failed: %w", n.err)
	}
	return nil
}

// closeAndWait is like close, and then waits for a call that is running on another goroutine. The transaction or
// the claim must last for as long as the handler runs.
func (n *nextOnce) closeAndWait() {
	_ = n.close()
	n.running.Wait()
}

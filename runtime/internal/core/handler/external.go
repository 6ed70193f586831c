package handler

import (
	"context"

	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

// runExternal claims the key under a lease, runs the handler, and records its result in the claim.
func (c *Call) runExternal(ctx context.Context) Outcome {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	claim := c.newLeasedClaim(cancel)
	won, err := claim.acquire()
	if err != nil {
		return Outcome{Status: ClaimFailed, ClaimErr: err}
	}
	if !won {
		return Outcome{Status: LostBid}
	}

	commit, err := c.callExternal(ctx)
	committed := commit == commitSucceeded
	inDoubt := c.runner.Policy.IsInDoubt(err)
	result := protocol.Result{Err: err, External: true, CommitFailed: commit == commitFailed}
	outcome := Outcome{Status: Ended, Result: result}
	if committed {
		// Delivery.Commit has recorded the effect, so it does not matter what the handler returned.
		outcome.Result.Err = nil
	}

	switch {
	case c.execution.Abandoned != nil && err != nil:
		// Keep the lease alive, so that no process runs the key beside the handler that is still running.
		// Without an error, the handler has succeeded, and only its middleware is still running.
		c.execution.Abandoned.endClaim = func(result error) { claim.end(result, inDoubt) }
	case committed:
		claim.stopHeartbeat()
	case inDoubt:
		outcome.AfterDeadLetter = claim.expire
	default:
		if !claim.end(err, false) {
			outcome.Status = NotRecorded
		}
	}
	return outcome
}

// callExternal calls an external handler, and also returns what has become of its Delivery.Commit.
func (c *Call) callExternal(ctx context.Context) (_ commitState, err error) {
	ctx, cancel := c.newContext(ctx)
	defer cancel()

	committer := &committer{call: c}
	info := c.req.info()
	handle := func(ctx context.Context) error {
		committer.handlerCtx = ctx
		withCommit := info // Middleware gets no Commit: it could mark the key done without the effect.
		withCommit.Commit = committer.commit
		return committer.handlerReturned(c.req.Job.Handle(ctx, nil, withCommit))
	}
	if len(c.runner.Middleware) > 0 {
		err = c.executeInMiddleware(ctx, info, handle)
	} else {
		err = c.execute(ctx, func() error { return handle(ctx) })
	}
	return committer.wait(), err
}

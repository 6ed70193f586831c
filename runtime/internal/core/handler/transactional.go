package handler

import (
	"context"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

// runTransactional commits the claim and the handler's writes in one transaction.
func (c *Call) runTransactional(ctx context.Context) Outcome {
	var contexts handlerContexts
	defer contexts.cancel()

	bid := *c.req.Bid
	bid.NoWait = true // To wait for another process's transaction would take up a worker and a connection.
	txn := c.transact(c.req.Stop, bid, func(tx driver.Tx) error {
		return c.callInTransaction(ctx, tx, &contexts)
	})

	switch {
	case txn.stale:
		return Outcome{Status: Stale}
	case txn.err != nil && !txn.workStarted:
		return Outcome{Status: ClaimFailed, ClaimErr: txn.err}
	case txn.endedByOutage() && !c.runner.Timeout.caused(txn.err):
		return Outcome{Status: Ended, Result: protocol.Result{Err: protocol.Interrupted(txn.err)}}
	case txn.rolledBack():
		return Outcome{Status: Ended, Result: protocol.Result{Err: txn.failure()}}
	case txn.err != nil:
		return Outcome{Status: Ended, Result: protocol.Result{Err: txn.err, CommitUnknown: true}}
	case !txn.won:
		return Outcome{Status: LostBid}
	default:
		return Outcome{Status: Ended}
	}
}

// callInTransaction calls a transactional handler for one message.
func (c *Call) callInTransaction(ctx context.Context, tx driver.Tx, contexts *handlerContexts) error {
	info := c.req.info()
	return c.executeInTransaction(ctx, contexts, info, func(ctx context.Context) error {
		return c.req.Job.Handle(ctx, tx, info)
	})
}

// executeInTransaction calls handle inside any middleware, which gets info. The timeout starts only here, so the
// wait for a connection does not count against it.
func (c *Call) executeInTransaction(ctx context.Context, contexts *handlerContexts, info Info, handle Next) error {
	ctx, cancel := c.newContext(ctx)
	contexts.add(cancel)
	if len(c.runner.Middleware) > 0 {
		return c.executeInMiddleware(ctx, info, handle)
	}
	return c.execute(ctx, func() error { return handle(ctx) })
}

// handlerContexts collects the contexts of the handlers in a transaction, to cancel them only after its
// commit. A database driver may close its connection when the context of an open query ends.
type handlerContexts []context.CancelFunc

func (h *handlerContexts) add(cancel context.CancelFunc) { *h = append(*h, cancel) }

func (h *handlerContexts) cancel() {
	for _, cancel := range *h {
		cancel()
	}
}

// Package shutdown divides a graceful shutdown into phases. Each phase starts by cancelling one context.
package shutdown

import (
	"context"
	"errors"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/wait"
)

const (
	// ReturnTimeout is how long a handler or a hook gets to return once its context has ended.
	ReturnTimeout = 5 * time.Second
	// CleanupTimeout is how long the runtime tries to undo or record something that it can do without,
	// such as the release of a claim whose lease will expire anyway.
	CleanupTimeout = 5 * time.Second
)

// Phases holds a context for each phase of a shutdown. Each has the values of the context that was given to Run.
type Phases struct {
	// Stop ends when the shutdown begins. Use it for calls that start new work.
	Stop context.Context
	// Abort ends a grace period after Stop. Use it for work that has started, such as a handler.
	Abort context.Context
	// Final ends a few seconds after Abort. Use it for calls that record the result of work.
	Final context.Context
}

// NewPhases returns the phases of a shutdown that begins when ctx ends. The caller must call end once all
// work has returned, which ends Abort and Final at once.
func NewPhases(ctx context.Context, grace time.Duration) (phases Phases, end func()) {
	abort, cancelAbort := context.WithCancelCause(context.WithoutCancel(ctx))
	final, cancelFinal := context.WithCancel(context.WithoutCancel(ctx))
	stopWatching := context.AfterFunc(ctx, func() {
		wait.Sleep(final, grace)
		cancelAbort(errors.New("the shutdown's grace period ended"))
		wait.Sleep(final, ReturnTimeout+CleanupTimeout)
		cancelFinal()
	})
	end = func() {
		stopWatching()
		cancelFinal()
		cancelAbort(nil)
	}
	return Phases{Stop: ctx, Abort: abort, Final: final}, end
}

// Stopping reports whether the shutdown has begun.
func (p Phases) Stopping() bool { return p.Stop.Err() != nil }

// Aborted reports whether the grace period has ended.
func (p Phases) Aborted() bool { return p.Abort.Err() != nil }

// ForLeaseRequest returns a context that ends [CleanupTimeout] after stop does, for a request that takes a lease. If
// a pause or a shutdown cancelled that at once, it could still succeed in the store, after the lease was given up.
func (p Phases) ForLeaseRequest(stop context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(p.Final)
	stopWatching := context.AfterFunc(stop, func() {
		wait.Sleep(ctx, CleanupTimeout)
		cancel()
	})
	return ctx, func() {
		stopWatching()
		cancel()
	}
}

package sqldb

import (
	"context"
	"time"
)

const (
	// detachedTimeout bounds a statement that no caller's context may interrupt, such as a COMMIT.
	detachedTimeout = 30 * time.Second
	// lockTimeout bounds the wait for another transaction's lock. It is longer than a handler's
	// default timeout.
	lockTimeout = 45 * time.Second
	// refusalTimeout bounds the wait for a connection while the server refuses new ones.
	refusalTimeout = 10 * time.Second
)

// Detach returns the context for a statement that must run even if ctx has ended. The new context
// has a timeout of its own.
func Detach(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), detachedTimeout)
}

// WithGrace returns a context that ends a grace period after ctx does.
func WithGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}

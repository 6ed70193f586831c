package handler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/core/report"
)

// A Timeout is the time that each handler of a queue may take.
type Timeout struct {
	after time.Duration
	cause error // the cause of a context that this timeout has ended
}

// NewTimeout returns a timeout of the given length.
func NewTimeout(after time.Duration) Timeout {
	return Timeout{after: after, cause: fmt.Errorf("the handler timed out after %v", after)}
}

func (t Timeout) start(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, t.after, t.cause)
}

// caused reports whether err is the error of a handler that has run into this timeout.
func (t Timeout) caused(err error) bool { return errors.Is(err, t.cause) }

// Abandoned is a handler, or its middleware, that has ignored the end of its context. Go cannot stop a goroutine,
// so the delivery is settled while the handler goes on running. The caller must call Wait and then EndClaim,
// and must keep other handlers off the key until both have returned.
type Abandoned struct {
	result   <-chan error
	err      error              // what the handler has returned in the end
	endClaim func(result error) // nil for a transactional handler, whose claim was rolled back
	// afterMiddleware, if set, turns what the middleware has returned into the result that counts.
	afterMiddleware func(error) error
}

// EndClaim records in the claim what the handler has returned. Call it only after Wait has reported true.
func (a *Abandoned) EndClaim() {
	if a.endClaim != nil {
		a.endClaim(a.err)
	}
}

// Wait waits until the handler returns, and reports false if ctx ends first. Meanwhile it logs an error once a
// minute, with the context logCtx.
func (a *Abandoned) Wait(ctx, logCtx context.Context, logger *slog.Logger) bool {
	start := time.Now()
	for {
		logger.ErrorContext(logCtx, "a handler ignores the end of its context; it keeps its worker",
			"abandoned_for", time.Since(start).Round(time.Second))
		select {
		case a.err = <-a.result:
			if a.afterMiddleware != nil {
				a.err = a.afterMiddleware(a.err)
			}
			logger.WarnContext(logCtx, "an abandoned handler has returned", "succeeded", a.err == nil)
			return true
		case <-ctx.Done():
			return false
		case <-time.After(report.Interval):
		}
	}
}

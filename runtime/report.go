package runtime

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// reportInterval is the shortest time between two reports of the same operation.
const reportInterval = time.Minute

// A reporter brings errors that need a person to the log and to [Config.OnError].
type reporter struct {
	source     string // such as "queue payments"
	logger     *slog.Logger
	hook       func(context.Context, error) // may be nil
	supervisor *supervisor

	mu       sync.Mutex
	reported map[string]time.Time // by operation
}

func newRetrier(source string, cfg Config, s *supervisor) *retrier {
	return &retrier{
		logger: cfg.Logger,
		reporter: &reporter{
			source: source, logger: cfg.Logger, hook: cfg.OnError, supervisor: s,
			reported: map[string]time.Time{},
		},
	}
}

// report says that an operation has failed, unless it has said so within reportInterval.
func (r *reporter) report(ctx context.Context, operation string, err error) {
	if !r.isDue(operation) {
		return
	}
	r.logger.ErrorContext(ctx, "cannot "+operation, "error", errorText(err))
	if r.hook == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	_, hookErr := r.supervisor.call(ctx, func() error {
		r.hook(ctx, fmt.Errorf("qgen: %s: cannot %s: %w", r.source, operation, err))
		return nil
	})
	if hookErr != nil {
		r.logger.ErrorContext(ctx, "the OnError hook failed", "error", errorText(hookErr))
	}
}

// warnOrReport is for background work that is tried again later: it reports only a lasting error.
func (r *reporter) warnOrReport(ctx context.Context, operation string, err error) {
	if isLasting(err) {
		r.report(ctx, operation, err)
	} else {
		r.logger.WarnContext(ctx, "cannot "+operation, "error", errorText(err))
	}
}

func (r *reporter) isDue(operation string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last, ok := r.reported[operation]; ok && time.Since(last) < reportInterval {
		return false
	}
	r.reported[operation] = time.Now()
	return true
}

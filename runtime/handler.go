package runtime

import (
	"context"
	"log/slog"
	"time"
)

// An abandonedHandler has ignored the end of its context. Its delivery is settled without it, but
// it keeps its key, its slot and a worker for as long as it runs.
type abandonedHandler struct {
	result <-chan error
	err    error // what it returned in the end
}

// callHandler runs fn, which calls the handler, and measures its time.
func (d *delivery) callHandler(ctx context.Context, fn func() error) error {
	start := time.Now()
	late, err := d.runner.supervisor.call(ctx, fn)
	d.result.Handled, d.result.HandlerTime = true, time.Since(start)
	if late != nil {
		d.abandoned = &abandonedHandler{result: late}
	}
	return err
}

func (d *delivery) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, d.settings.Timeout, d.runner.timedOut)
}

// public returns the delivery as its handler sees it.
func (d *delivery) public() Delivery {
	attempt := d.history.attempt()
	if d.bid.Replaces != "" && d.msg.Attempt > 1 {
		// A crash costs no attempt, but the handler may want to know that the effect can have happened.
		attempt = max(attempt, 2)
	}
	// The body is a copy, so that a dead letter keeps what arrived whatever the handler does to it.
	body := append([]byte(nil), d.msg.Body...)
	return Delivery{Key: d.job.Key, Attempt: attempt, ID: d.msg.ID, Timestamp: d.msg.Timestamp, Body: body}
}

// onRelease adds a function for release to call.
func (d *delivery) onRelease(fn func()) { d.releases = append(d.releases, fn) }

// release frees the key and whatever was passed to onRelease, the last first. If the handler was
// abandoned, that happens only when it returns.
func (d *delivery) release() {
	releases, abandoned, holdsKey := d.releases, d.abandoned, d.holdsKey
	d.releases, d.abandoned, d.holdsKey = nil, nil, false
	releaseAll := func() {
		for i := len(releases) - 1; i >= 0; i-- {
			releases[i]()
		}
		if holdsKey {
			d.runner.keys.unlock(d.job.Key)
		}
	}
	if abandoned == nil {
		releaseAll()
		return
	}
	freeWorker := d.runner.workers.occupy()
	logger := d.runner.cfg.Logger.With(d.logAttrs()...)
	d.runner.background.Go(func() {
		defer freeWorker()
		if abandoned.wait(d.ctx, d.phases.final, logger) {
			releaseAll()
		}
	})
}

// wait logs the handler once a minute until it returns, and reports false if final ends first.
func (a *abandonedHandler) wait(ctx, final context.Context, logger *slog.Logger) bool {
	start := time.Now()
	for {
		logger.ErrorContext(ctx, "a handler ignores the end of its context; it keeps its key and its worker",
			"abandoned_for", time.Since(start).Round(time.Second))
		select {
		case a.err = <-a.result:
			logger.WarnContext(ctx, "an abandoned handler has returned", "succeeded", a.err == nil)
			return true
		case <-final.Done():
			return false
		case <-time.After(reportInterval):
		}
	}
}

// Package heartbeat keeps the lease of a claim, a max_concurrency slot or a probe alive while a handler runs.
//
// A lease is always counted from the time at which it was requested. The database may have started it then,
// however late its reply came.
package heartbeat

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
	"github.com/qgen-go/qgen/runtime/internal/wait"
)

// A Heartbeat renews one lease.
type Heartbeat struct {
	Of     string // "claim", "slot" or "probe", for logs and errors
	Lease  time.Duration
	Logger *slog.Logger
	// Renew starts the lease again, and reports false if someone else has it by now.
	Renew func(context.Context) (held bool, err error)
	// OnLost is called when the lease has gone to someone else, or may have run out.
	OnLost context.CancelCauseFunc
}

// Start renews the lease whenever a third of it has passed, until ctx ends or stop is called.
// Stop returns once no renewal is in progress, and may be called more than once.
func (h Heartbeat) Start(ctx context.Context, requestedAt time.Time) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		h.run(ctx, requestedAt)
	}()
	return func() {
		cancel()
		<-stopped
	}
}

func (h Heartbeat) run(ctx context.Context, requestedAt time.Time) {
	expiry := time.AfterFunc(time.Until(requestedAt.Add(h.Lease)), h.reportLost)
	defer expiry.Stop()

	nextRenewal := requestedAt.Add(h.Lease / 3)
	for wait.Sleep(ctx, time.Until(nextRenewal)) {
		requestedAt = time.Now()
		held, err := h.renewWithTimeout(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			h.Logger.WarnContext(ctx, "cannot renew the lease of a "+h.Of, "error", errtext.Of(err))
			nextRenewal = time.Now().Add(h.Lease / 10)
		case !held:
			h.reportLost()
			return
		default:
			expiry.Reset(time.Until(requestedAt.Add(h.Lease)))
			nextRenewal = requestedAt.Add(h.Lease / 3)
		}
	}
}

func (h Heartbeat) renewWithTimeout(ctx context.Context) (held bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, h.Lease/2)
	defer cancel()
	return h.Renew(ctx)
}

func (h Heartbeat) reportLost() {
	h.OnLost(protocol.Interrupted(fmt.Errorf("the handler lost the lease of its %s", h.Of)))
}

// RenewIfDue renews a lease before its work starts, if a third of it has passed already. The request for a
// lease can wait for a database lock for longer than the lease lasts.
//
// It returns the time of the last request, and whether the lease is still held.
func (h Heartbeat) RenewIfDue(ctx context.Context, requestedAt time.Time) (_ time.Time, held bool, err error) {
	if time.Since(requestedAt) < h.Lease/3 {
		return requestedAt, true, nil
	}
	requestedAt = time.Now()
	held, err = h.Renew(ctx)
	return requestedAt, held, err
}

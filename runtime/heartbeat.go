package runtime

import (
	"context"
	"fmt"
	"log/slog"
	"time"
)

// A heartbeat keeps the lease of a claim or a slot.
type heartbeat struct {
	what   string // "claim" or "slot"
	lease  time.Duration
	logger *slog.Logger
	// renew reports whether the lease is still ours.
	renew func(context.Context) (bool, error)
	// lost is called when the lease has gone to another, or may have run out.
	lost context.CancelCauseFunc
}

// start renews the lease three times in each of its lengths, until ctx ends or stop is called.
// A lease is counted from the time at which it was requested, since the database may have started
// it then, however late its reply came.
func (h heartbeat) start(ctx context.Context, requested time.Time) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		h.beat(ctx, requested)
	}()
	return func() {
		cancel()
		<-stopped
	}
}

func (h heartbeat) beat(ctx context.Context, requested time.Time) {
	giveUp := func() { h.lost(interruption{fmt.Errorf("the handler lost the lease of its %s", h.what)}) }
	expiry := time.AfterFunc(time.Until(requested.Add(h.lease)), giveUp)
	defer expiry.Stop()
	next := requested.Add(h.lease / 3)
	for sleep(ctx, time.Until(next)) {
		requested = time.Now()
		try, cancel := context.WithTimeout(ctx, h.lease/2)
		held, err := h.renew(try)
		cancel()
		switch {
		case ctx.Err() != nil:
		case err != nil:
			h.logger.WarnContext(ctx, "cannot renew the lease of a "+h.what, "error", errorText(err))
			next = time.Now().Add(h.lease / 10)
		case !held:
			giveUp()
			return
		default:
			expiry.Reset(time.Until(requested.Add(h.lease)))
			next = requested.Add(h.lease / 3)
		}
	}
}

// freshen renews a lease before its work starts, if a third of it has passed since it was requested.
// A request can wait for a lock for longer than a lease. It returns the time of the last request,
// and whether the lease is still ours.
func (h heartbeat) freshen(ctx context.Context, requested time.Time) (_ time.Time, held bool, err error) {
	if time.Since(requested) < h.lease/3 {
		return requested, true, nil
	}
	requested = time.Now()
	held, err = h.renew(ctx)
	return requested, held, err
}

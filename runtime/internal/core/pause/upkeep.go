package pause

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/wait"
)

// Run does the upkeep of the queue's records until ctx ends. It calls the store only if there is something to do.
func (g *Gate) Run(ctx context.Context) {
	if g.watcher.store == nil {
		return
	}
	for isFirst := true; g.waitUntilKnown(ctx); isFirst = false {
		_ = g.upkeep(ctx, isFirst) // The error has been reported, and the next round tries again.
		wait.Sleep(ctx, lookInterval)
	}
}

// Upkeep does once what [Gate.Run] does, on the records that the last look has found.
func (g *Gate) Upkeep(ctx context.Context) error { return g.upkeep(ctx, true) }

// waitUntilKnown waits for the first look to succeed, and reports false if ctx has ended.
func (g *Gate) waitUntilKnown(ctx context.Context) bool {
	for ctx.Err() == nil {
		g.mu.Lock()
		isKnown, observed := len(g.known) > 0, g.observed
		g.mu.Unlock()
		if isKnown {
			return true
		}
		select {
		case <-observed:
		case <-ctx.Done():
		}
	}
	return false
}

func (g *Gate) upkeep(ctx context.Context, isFirst bool) error {
	errs := []error{g.closeRemovedBreaker(ctx, isFirst)}
	for _, cause := range causes {
		errs = append(errs, g.reportRetention(ctx, cause))
	}
	return errors.Join(errs...)
}

// closeRemovedBreaker closes a breaker that the queue no longer has, so that the status stops showing it.
//
// During a deploy, older processes may open it again, and alert each time. So after the first time, this waits
// until nobody has come for its probe for a lease.
func (g *Gate) closeRemovedBreaker(ctx context.Context, isFirst bool) error {
	isLeftOver := func(r record) bool {
		return r.inForce() && (isFirst || r.now.Sub(r.NextProbe) > g.config.Lease)
	}
	if g.config.Breaker.isSet() || !isLeftOver(g.knownBreaker()) {
		return nil
	}
	return g.update(ctx, driver.PausedByBreaker, func(r *record) bool {
		if !isLeftOver(*r) {
			return false
		}
		r.end()
		return true
	})
}

// reportRetention reports a pause that has lasted three quarters of the retention, once among all processes.
func (g *Gate) reportRetention(ctx context.Context, cause driver.PauseCause) error {
	isDue := func(r record) bool {
		return g.pauses(r) && !r.state.RetentionReported && g.nearsRetention(r.now.Sub(r.Since))
	}
	g.mu.Lock()
	known := g.known[cause].record
	g.mu.Unlock()
	if !isDue(known) {
		return nil
	}

	var won bool
	err := g.update(ctx, cause, func(r *record) bool {
		won = isDue(*r)
		r.state.RetentionReported = r.state.RetentionReported || won
		return won
	})
	if won && err == nil {
		age := known.now.Sub(known.Since).Round(time.Second)
		g.config.Reporter.Report(ctx, "stay paused for much longer", fmt.Errorf(
			"the queue has been paused for %v (cause: %s), and its broker deletes a message after %v, with no dead "+
				"letter; end the pause, or raise the retention; `qgenctl status` shows the pause",
			age, cause, g.config.Retention))
	}
	return err
}

func (g *Gate) nearsRetention(age time.Duration) bool {
	return g.config.Retention > 0 && age >= g.config.Retention/4*3
}

// CheckAge reports a message that nears its broker's retention while the queue is throttled. Throttles can follow
// each other for days, although none of them is a long pause.
func (g *Gate) CheckAge(msg *driver.Message) {
	if g.config.Retention == 0 || msg.FreeHandBack || msg.Timestamp.IsZero() {
		return
	}
	g.mu.Lock()
	throttle := g.known[driver.PausedByThrottle]
	isThrottled := g.throttles > 0 || throttle.inForce()
	g.mu.Unlock()

	if age := throttle.now.Sub(msg.Timestamp); isThrottled && g.nearsRetention(age) {
		g.config.Reporter.Report(g.config.Phases.Final, "stay throttled for much longer", fmt.Errorf(
			"a message of the throttled queue has waited for %v, and its broker deletes a message after %v, with no "+
				"dead letter; find out why the provider refuses calls, or raise the retention",
			age.Round(time.Second), g.config.Retention))
	}
}

package pause

import (
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

// HandlerEnded records what a run of a handler under the permit means for the queue's pauses. It reports whether
// the run has failed, and spends no attempt. The argument lastAttempt says that a failure would otherwise make the
// dead letter exhausted.
//
// Call it before the delivery gives up its worker, so that no other handler takes its place if the queue pauses.
func (p *Permit) HandlerEnded(key string, result protocol.Result, lastAttempt bool) (free bool) {
	g := p.gate
	signal, delay := result.Signal()
	if signal == protocol.SignalThrottle {
		g.throttle(delay, result.Err)
	}

	switch {
	case p.probe != nil:
		p.endProbe(key, signal, result.Err)
		return signal == protocol.SignalFailure
	case !g.config.Breaker.isSet():
	case signal == protocol.SignalFailure:
		return p.countFailure(key, result.Err, lastAttempt)
	case signal == protocol.SignalSuccess:
		p.countSuccess()
	}
	return false
}

// throttle pauses the queue for delay, unless a throttle pauses it for longer already.
func (g *Gate) throttle(delay time.Duration, cause error) {
	ctx := g.config.Phases.Final
	if g.watcher.store == nil {
		g.config.Reporter.Report(ctx, "pause for a throttle",
			fmt.Errorf("only the handler's own message waits, because %w", g.watcher.unsupported))
		return
	}

	// Stop this process now, as the write may take a while.
	g.mu.Lock()
	g.throttles++
	g.throttleDelay = max(g.throttleDelay, delay)
	g.reconsiderLocked()
	g.mu.Unlock()

	// If this fails, the error has been reported, and the next handler that is throttled tries again.
	_ = g.update(ctx, driver.PausedByThrottle, func(r *record) bool {
		until := r.now.Add(delay)
		if !r.inForce() {
			r.begin()
		} else if !until.After(r.Until) {
			return false
		}
		r.Until, r.Reason = until, errtext.Of(cause)
		return true
	})

	g.mu.Lock()
	defer g.mu.Unlock()
	g.throttles--
	if g.throttles == 0 {
		g.throttleDelay = 0
	}
	g.reconsiderLocked()
}

// hasOpenedSince reports whether a breaker is open, or has been open since the permit was given out.
func (p *Permit) hasOpenedSince(breaker record) bool {
	return breaker.inForce() || !breaker.Since.Equal(p.lastOpening)
}

func (g *Gate) knownBreaker() record {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.breakerLocked()
}

// countFailure counts a failure towards the breaker, and reports whether it is free. The process whose write opens
// the breaker is the one that alerts.
func (p *Permit) countFailure(key string, cause error, lastAttempt bool) (free bool) {
	g := p.gate
	if p.hasOpenedSince(g.knownBreaker()) {
		return true
	}

	ctx, breaker := g.config.Phases.Final, g.config.Breaker
	f := failure{key: hashKey(key), reason: errtext.Of(cause), lastAttempt: lastAttempt}
	var opened bool
	var failures int
	err := g.update(ctx, driver.PausedByBreaker, func(r *record) bool {
		if p.hasOpenedSince(*r) {
			opened, free = false, true
			return false
		}
		opened, free = breaker.countFailure(r, f)
		failures = r.state.Failures
		return true
	})
	if err != nil {
		return false // The error has been reported, and the failure counts as on a queue without a breaker.
	}
	if opened {
		g.config.Reporter.Report(ctx, "handle messages", fmt.Errorf(
			"its breaker has paused the queue until a probe succeeds (failed attempts in a row: %d; "+
				"a probe every %v); the last error was: %w", failures, breaker.Pause, cause))
	}
	return free
}

// countSuccess ends the failures in a row. It calls the store only if this process knows of any.
func (p *Permit) countSuccess() {
	g := p.gate
	hasFailures := func(r record) bool { return r.state.Failures > 0 && !p.hasOpenedSince(r) }
	if !hasFailures(g.knownBreaker()) {
		return
	}
	// If this fails, the error has been reported, and the next success tries again.
	_ = g.update(g.config.Phases.Final, driver.PausedByBreaker, func(r *record) bool {
		if !hasFailures(*r) {
			return false
		}
		r.state = state{}
		return true
	})
}

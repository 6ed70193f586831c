package pause

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A Permit is the right to fetch messages and to start their handlers. A pause or a shutdown ends it for good,
// and what has not started under it is then handed back. Its methods are safe for concurrent use.
type Permit struct {
	gate   *Gate
	ctx    context.Context
	cancel context.CancelFunc
	probe  *probe // nil unless the permit is for a breaker's probe
	// lastOpening is when the breaker had last opened at the time of the permit. If it has opened again since, a
	// handler that runs under the permit was in flight then, and its result is no news.
	lastOpening time.Time
}

// Context ends with the permit. Use it in place of [shutdown.Phases.Stop], for calls that start new work.
func (p *Permit) Context() context.Context { return p.ctx }

// Ended reports whether a pause or a shutdown has ended the permit.
func (p *Permit) Ended() bool { return p.ctx.Err() != nil }

// The bounds of the delay for a pushed message whose queue is paused with no end in sight.
const (
	minOpenEndedDelay = 5 * time.Second
	maxOpenEndedDelay = time.Minute
)

// HandBackDelay returns how long a message should stay away that is handed back now. It is zero unless a platform
// pushes the messages of a paused queue: any other consumer simply fetches nothing.
func (p *Permit) HandBackDelay() time.Duration {
	g := p.gate
	if !g.config.Pushed || !p.Ended() || g.watcher.store == nil {
		return 0
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.known) == 0 && !g.config.Phases.Stopping() {
		return maxOpenEndedDelay / 2 // The look has failed, with an error that needs a person.
	}
	delay := g.throttleDelay
	for _, known := range g.known {
		if g.pauses(known.record) {
			delay = max(delay, g.timeLeft(known.record))
		}
	}
	return min(delay, driver.MaxDelay)
}

// timeLeft returns when a pause that is in force may next let a message run.
func (g *Gate) timeLeft(r record) time.Duration {
	breaker := g.config.Breaker
	switch {
	case r.Cause == driver.PausedByBreaker && r.probeIsDue():
		return breaker.passOverTime()
	case r.Cause == driver.PausedByBreaker:
		return min(r.NextProbe.Sub(r.now), breaker.Pause) // A probe mostly ends long before its lease.
	case r.Until.IsZero():
		return min(max(r.now.Sub(r.Since)/2, minOpenEndedDelay), maxOpenEndedDelay)
	default:
		return r.Until.Sub(r.now)
	}
}

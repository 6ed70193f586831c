package pause

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/outage"
	"github.com/qgen-go/qgen/runtime/internal/core/report"
	"github.com/qgen-go/qgen/runtime/internal/core/shutdown"
	"github.com/qgen-go/qgen/runtime/internal/wait"
)

// Config describes the queue of a [Gate].
type Config struct {
	Queue   string
	Breaker Breaker
	Lease   time.Duration // of a probe
	// Retention is how long the broker keeps a message while the queue is paused. It is zero for no limit.
	Retention time.Duration
	// Pushed says that a platform pushes the messages. The gate then lasts for only one batch.
	Pushed bool

	Phases   shutdown.Phases
	Retrier  *outage.Retrier
	Reporter *report.Reporter
	Logger   *slog.Logger
}

// A Gate knows whether one queue is paused, and gives out the permits to work on it. Its methods are safe for
// concurrent use.
type Gate struct {
	config  Config
	watcher *Watcher
	// writeLock is held, by sending to it, during each write to the store. It is a channel because
	// testing/synctest cannot advance its clock while a goroutine waits for a mutex.
	writeLock chan struct{}

	mu       sync.Mutex
	known    map[driver.PauseCause]observation // empty until the first look has succeeded
	observed chan struct{}                     // closed and replaced whenever the gate learns anything
	pending  map[driver.PauseCause][]*pendingEdit
	// throttles is the number of throttles that are on their way to the store, and throttleDelay the longest.
	throttles     int
	throttleDelay time.Duration
	permit        *Permit // the last that was given out, or nil
}

// An observation is a record as the gate has last seen it.
type observation struct {
	record
	event int64     // see [Watcher.lastEvent]
	at    time.Time // on the process's clock
}

// NewGate adds the gate of a queue to the watcher. The caller must call [Watcher.Close] in the end.
func (w *Watcher) NewGate(config Config) *Gate {
	g := &Gate{
		config:    config,
		watcher:   w,
		writeLock: make(chan struct{}, 1),
		known:     map[driver.PauseCause]observation{},
		observed:  make(chan struct{}),
		pending:   map[driver.PauseCause][]*pendingEdit{},
	}
	w.gates = append(w.gates, g)
	return g
}

// Close ends the last permit of each gate.
func (w *Watcher) Close() {
	for _, g := range w.gates {
		g.mu.Lock()
		if g.permit != nil {
			g.permit.cancel()
		}
		g.mu.Unlock()
	}
}

// observe takes note of records, and ends the permit if they no longer allow it.
func (g *Gate) observe(event int64, records ...record) {
	g.mu.Lock()
	var logs []func()
	for _, r := range records {
		old, seen := g.known[r.Cause]
		if old.event > event {
			continue
		}
		g.known[r.Cause] = observation{record: r, event: event, at: time.Now()}
		// Each pushed batch has a gate of its own, and would otherwise log the pause that it finds.
		changed := g.pauses(old.record) != g.pauses(r) || !old.Since.Equal(r.Since)
		if changed && (seen || !g.config.Pushed) {
			logs = append(logs, func() { g.logChange(old.record, r) })
		}
	}
	g.reconsiderLocked()
	g.mu.Unlock()

	for _, log := range logs {
		log()
	}
}

// pauses reports whether a record pauses the queue. That of a breaker which the queue no longer has does not.
func (g *Gate) pauses(r record) bool {
	return r.inForce() && (r.Cause != driver.PausedByBreaker || g.config.Breaker.isSet())
}

func (g *Gate) logChange(old, r record) {
	ctx, logger := g.config.Phases.Final, g.config.Logger.With("cause", string(r.Cause))
	if g.pauses(old) {
		logger.InfoContext(ctx, "a pause has ended")
	}
	if g.pauses(r) {
		attrs := []any{"reason", r.Reason}
		if !r.Until.IsZero() {
			attrs = append(attrs, "ends_in", r.Until.Sub(r.now))
		}
		logger.WarnContext(ctx, "the queue is paused", attrs...)
	}
}

// reconsiderLocked ends the permit unless it is still allowed, and wakes whoever waits for one.
func (g *Gate) reconsiderLocked() {
	if g.permit != nil && !g.allowsLocked(g.permit) {
		g.permit.cancel()
	}
	close(g.observed)
	g.observed = make(chan struct{})
}

func (g *Gate) breakerLocked() record { return g.known[driver.PausedByBreaker].record }

// isHeldLocked reports whether anything but a breaker keeps the queue from working, so that no probe may run either.
func (g *Gate) isHeldLocked() bool {
	unknown := g.watcher.store != nil && len(g.known) == 0
	return unknown || g.throttles > 0 ||
		g.known[driver.PausedByOperator].inForce() || g.known[driver.PausedByThrottle].inForce()
}

func (g *Gate) allowsLocked(p *Permit) bool {
	breaker := g.breakerLocked()
	switch {
	case g.isHeldLocked():
		return false
	case p.probe != nil:
		return breaker.inForce() && breaker.state.Prober == p.probe.token
	default:
		// A permit also ends if the breaker has opened and closed between two looks. See [Permit.lastOpening].
		return !g.pauses(breaker) && breaker.Since.Equal(p.lastOpening)
	}
}

// IsPaused reports whether the queue may do no ordinary work, as far as the gate knows.
func (g *Gate) IsPaused() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.isHeldLocked() || g.pauses(g.breakerLocked())
}

// Permit returns a permit for ordinary work, which has already ended if the queue is paused.
func (g *Gate) Permit() *Permit { return g.issue(nil) }

// issue returns a new permit, which replaces the last one.
func (g *Gate) issue(leased *probe) *Permit {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.permit != nil {
		g.permit.cancel()
	}
	p := &Permit{gate: g, probe: leased, lastOpening: g.breakerLocked().Since}
	p.ctx, p.cancel = context.WithCancel(g.config.Phases.Stop)
	if !g.allowsLocked(p) {
		p.cancel()
	}
	g.permit = p
	return p
}

// Wait returns a permit as soon as the queue may work, or this process has leased the probe of its breaker. It
// returns nil at a shutdown. Calls must not overlap, and each replaces the last permit.
func (g *Gate) Wait() *Permit {
	ctx := g.config.Phases.Stop
	for ctx.Err() == nil {
		open, next, observed := g.plan()
		if open {
			return g.Permit()
		}
		var due <-chan time.Time
		if !next.at.IsZero() {
			due = time.After(time.Until(next.at))
		}

		select {
		case <-ctx.Done():
		case <-observed:
		case <-due:
			permit, err := g.take(next)
			if permit != nil {
				return permit
			}
			if err != nil {
				wait.Sleep(ctx, lookInterval) // The watcher or the retrier reports it.
			}
		}
	}
	return nil
}

// A step is what a paused queue does without waiting for the watcher: it leases a probe, or else it looks whether
// its throttle has ended.
type step struct {
	at      time.Time // on the process's clock; zero for no step
	isProbe bool
}

// take takes a step, and returns a permit if that has leased a probe.
func (g *Gate) take(next step) (*Permit, error) {
	if next.isProbe {
		return g.leaseProbe(nil)
	}
	return nil, g.watcher.Look(g.config.Phases.Stop)
}

// plan reports whether the queue may work. If not, it returns the next step, and a channel that is closed when
// that may have changed.
func (g *Gate) plan() (open bool, next step, observed <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	throttle, breaker := g.known[driver.PausedByThrottle], g.known[driver.PausedByBreaker]
	switch {
	case throttle.inForce() && !throttle.Until.IsZero():
		next = step{at: throttle.at.Add(throttle.Until.Sub(throttle.now))}
	case g.isHeldLocked():
	case g.pauses(breaker.record):
		next = step{at: breaker.at.Add(max(breaker.NextProbe.Sub(breaker.now), 0)), isProbe: true}
	default:
		open = true
	}
	return open, next, g.observed
}

// Look reads the pauses for a pushed batch, and waits out an outage. If it fails, the queue counts as paused.
func (g *Gate) Look() {
	ctx := g.config.Phases.Stop
	_ = g.config.Retrier.Do(ctx, "read the pauses", func() error { return g.watcher.Look(ctx) })
}

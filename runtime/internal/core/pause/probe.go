package pause

import (
	"context"
	"crypto/rand"
	"slices"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
	"github.com/qgen-go/qgen/runtime/internal/core/heartbeat"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
	"github.com/qgen-go/qgen/runtime/internal/core/shutdown"
)

// A probe is the lease on the one run of a handler that an open breaker allows among all processes.
type probe struct {
	token         string
	failed        state // the breaker's state when the lease was taken
	stopHeartbeat func()
	ran           atomic.Bool // whether a handler has run, which has ended the lease
}

// LeaseProbe leases the probe of the queue's breaker for one of the given keys, which are those of a pushed batch.
// It returns nil if no probe is due, or if a message with another key should get a chance first.
func (g *Gate) LeaseProbe(keys func() []string) *Permit {
	g.mu.Lock()
	breaker := g.breakerLocked()
	isDue := !g.isHeldLocked() && g.pauses(breaker) && breaker.probeIsDue()
	g.mu.Unlock()
	if !isDue {
		return nil
	}
	permit, _ := g.leaseProbe(keys()) // The error has been reported, and the batch is handed back.
	return permit
}

// leaseProbe returns the permit for a probe, or nil if none is due by now. If the caller can fetch no other
// messages than it has, keys are theirs.
func (g *Gate) leaseProbe(keys []string) (*Permit, error) {
	config := g.config
	p := &probe{token: rand.Text()}
	var leased bool
	requestedAt := time.Now()
	err := g.update(config.Phases.Stop, driver.PausedByBreaker, func(r *record) bool {
		leased = false
		if !r.probeIsDue() {
			return false
		}
		isOther := func(key string) bool { return !r.state.isLastKey(key) }
		hasOnlyLastKey := len(keys) > 0 && !slices.ContainsFunc(keys, isOther)
		if hasOnlyLastKey && r.state.PassedOverAt.IsZero() {
			r.state.PassedOverAt = r.now
			return true
		}
		if hasOnlyLastKey && r.now.Sub(r.state.PassedOverAt) < config.Breaker.passOverTime() {
			return false
		}
		r.NextProbe, r.state.Prober = r.now.Add(config.Lease), p.token
		leased, p.failed = true, r.state
		return true
	})
	if err != nil || !leased {
		return nil, err
	}

	permit := g.issue(p)
	beat := heartbeat.Heartbeat{
		Of:     "probe",
		Lease:  config.Lease,
		Logger: config.Logger,
		Renew:  func(ctx context.Context) (bool, error) { return g.keepProbe(ctx, p, config.Lease) },
		OnLost: func(error) { permit.cancel() },
	}
	p.stopHeartbeat = beat.Start(config.Phases.Final, requestedAt)
	return permit, nil
}

// keepProbe reports whether p still has the lease. If so, that now ends after the given time. Zero gives it up.
func (g *Gate) keepProbe(ctx context.Context, p *probe, lease time.Duration) (held bool, err error) {
	err = g.update(ctx, driver.PausedByBreaker, func(r *record) bool {
		held = r.state.Prober == p.token
		if held {
			r.NextProbe = r.now.Add(lease)
		}
		if held && lease == 0 {
			r.state.Prober = ""
		}
		return held
	})
	return held, err
}

// IsProbe reports whether the permit is for a breaker's probe. Under such a permit, the caller must process one
// message at a time, until the permit ends, as it does when a handler has run. It must then call [Permit.Release].
func (p *Permit) IsProbe() bool { return p.probe != nil }

// Rank says how well a key suits the probe: the lower, the better. It is 0 unless the key has failed lately.
func (p *Permit) Rank(key string) int { return p.probe.failed.rank(key) }

// endProbe closes the breaker after a success. After any other result, the next probe is due a pause later.
func (p *Permit) endProbe(key string, signal protocol.Signal, cause error) {
	g := p.gate
	p.probe.ran.Store(true)
	p.probe.stopHeartbeat()
	p.cancel()

	// If this fails, the error has been reported, and the next probe is due when the lease ends.
	_ = g.update(g.config.Phases.Final, driver.PausedByBreaker, func(r *record) bool {
		switch {
		case !r.inForce() || !r.Since.Equal(p.lastOpening):
			return false
		case signal == protocol.SignalSuccess:
			r.end() // even if the lease was lost: the success is real
			return true
		case r.state.Prober != p.probe.token:
			return false
		case signal == protocol.SignalFailure:
			r.Reason = errtext.Of(cause)
		}
		g.config.Breaker.countProbe(r, hashKey(key))
		return true
	})
}

// Stop ends the permit, so that nothing more starts under it.
func (p *Permit) Stop() { p.cancel() }

// Release ends the permit of a probe, and reports whether a handler has run under it. If none has, nothing has
// reached the provider, and the probe is due again at once.
func (p *Permit) Release() (ran bool) {
	p.cancel()
	if p.probe.ran.Load() {
		return true
	}
	p.probe.stopHeartbeat()
	ctx, cancel := context.WithTimeout(p.gate.config.Phases.Final, shutdown.CleanupTimeout)
	defer cancel()
	_, _ = p.gate.keepProbe(ctx, p.probe, 0) // If this fails, the lease runs out by itself.
	return false
}

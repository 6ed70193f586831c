// Package isolation decides which handlers of a process may run beside each other. A message that was in
// flight at two crashes runs alone, so that a third crash shows it to be the cause.
//
//	A run that is   may start when
//	normal          no run alone is blocking normal runs, which it does for a few seconds at most
//	recorded        no run alone is in progress
//	alone           no run alone and no recorded run is in progress; it then waits for the normal runs
package isolation

import (
	"context"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

// MaxBlockTime bounds how long a run alone blocks normal runs. It applies twice: while the run waits for the
// handlers that are running, and while its own handler runs.
const MaxBlockTime = 5 * time.Second

// A Gate admits the handlers of all queues of a process that share a store. Its zero value is ready for use,
// and its methods are safe for concurrent use.
type Gate struct {
	mu       sync.Mutex
	running  [protocol.RunAlone + 1]int // the runs in progress, by mode
	blocking int                        // the runs alone that still block normal runs
	changed  chan struct{}              // is closed at the next change; nil if nobody waits for one
}

// allows reports whether a run may start now. The caller holds the lock.
func (g *Gate) allows(mode protocol.RunMode) bool {
	switch mode {
	case protocol.RunNormal:
		return g.blocking == 0
	case protocol.RunRecorded:
		return g.running[protocol.RunAlone] == 0
	default:
		return g.running[protocol.RunAlone] == 0 && g.running[protocol.RunRecorded] == 0
	}
}

// IsOpen reports whether a run could start now.
func (g *Gate) IsOpen(mode protocol.RunMode) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.allows(mode)
}

// WaitUntilOpen waits until a run could start, and reports false if ctx ends first.
func (g *Gate) WaitUntilOpen(ctx context.Context, mode protocol.RunMode) bool {
	return g.waitFor(ctx, func() bool { return g.allows(mode) })
}

// TryEnter starts a run if that is allowed now. The caller must call leave when the handler has ended.
//
// A run alone first waits for the normal runs to end. If they or its own handler take longer than
// [MaxBlockTime], it has to run beside others, and onNotAlone is called before it does.
func (g *Gate) TryEnter(ctx context.Context, mode protocol.RunMode, onNotAlone func()) (leave func(), ok bool) {
	g.update(func() {
		ok = g.allows(mode)
		if !ok {
			return
		}
		g.running[mode]++
		if mode == protocol.RunAlone {
			g.blocking++
		}
	})
	switch {
	case !ok:
		return nil, false
	case mode == protocol.RunAlone:
		return g.startAlone(ctx, onNotAlone), true
	default:
		return func() { g.update(func() { g.running[mode]-- }) }, true
	}
}

// startAlone is the rest of TryEnter for a run alone, which has been counted as running and as blocking.
func (g *Gate) startAlone(ctx context.Context, onNotAlone func()) (leave func()) {
	ctx, cancel := context.WithTimeout(ctx, MaxBlockTime)
	defer cancel()
	if !g.waitFor(ctx, func() bool { return g.running[protocol.RunNormal] == 0 }) {
		onNotAlone()
	}

	unblock := sync.OnceFunc(func() {
		g.update(func() { g.blocking-- })
	})
	tooSlow := time.AfterFunc(MaxBlockTime, func() {
		onNotAlone()
		unblock()
	})
	return func() {
		tooSlow.Stop()
		unblock()
		g.update(func() { g.running[protocol.RunAlone]-- })
	}
}

// EnterNormal waits until a normal run can start, and starts it. It reports false if ctx ends first.
func (g *Gate) EnterNormal(ctx context.Context) (leave func(), ok bool) {
	for ctx.Err() == nil && g.WaitUntilOpen(ctx, protocol.RunNormal) {
		if leave, ok := g.TryEnter(ctx, protocol.RunNormal, nil); ok {
			return leave, true
		}
	}
	return nil, false
}

// update calls change under the lock, and wakes everyone who is in waitFor.
func (g *Gate) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
	if g.changed != nil {
		close(g.changed)
		g.changed = nil
	}
}

// waitFor waits until condition, which it calls under the lock, is true. It reports false if ctx ends first.
func (g *Gate) waitFor(ctx context.Context, condition func() bool) bool {
	for {
		g.mu.Lock()
		if condition() {
			g.mu.Unlock()
			return true
		}
		if g.changed == nil {
			g.changed = make(chan struct{})
		}
		changed := g.changed
		g.mu.Unlock()

		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

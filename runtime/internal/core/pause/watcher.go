package pause

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/report"
	"github.com/qgen-go/qgen/runtime/internal/wait"
)

const (
	// lookInterval is the time between two looks at the store. A pause must reach each process within twice that.
	lookInterval = time.Second
	// lookTimeout ends a look that hangs, as on a dead connection, so that the next one can be made.
	lookTimeout = 5 * time.Second
)

// KeeperOf returns the store as a keeper of pauses. Its error says why the store is none, and what to do.
func KeeperOf(store driver.Store) (driver.PauseKeeper, error) {
	keeper, keepsPauses := store.(driver.PauseKeeper)
	_, keepsAttempts := store.(driver.AttemptLog)
	if !keepsPauses || !keepsAttempts {
		return nil, fmt.Errorf("the store, a %T, does not implement driver.PauseKeeper and driver.AttemptLog; "+
			"upgrade its adapter, or use one of qgen's SQL stores", store)
	}
	if err := keeper.CheckPauses(); err != nil {
		return nil, fmt.Errorf("the store cannot keep pauses: %w", err)
	}
	return keeper, nil
}

// A Watcher reads the pauses of a scope, with one call to the store for all queues. Such a call is a look. Add all
// gates before anything looks. After that its methods are safe for concurrent use.
type Watcher struct {
	store       driver.PauseKeeper // nil if the store keeps no pauses
	unsupported error              // says why store is nil
	scope       string
	reporter    *report.Reporter

	gates     []*Gate
	listeners []func(driver.Pauses)
	// lastEvent numbers the start of each look and the end of each write. A gate ignores what a look has found
	// if it knows of a later event, so a slow look cannot undo a pause that this process has just begun.
	lastEvent atomic.Int64
}

// NewWatcher returns a watcher without gates. If the store keeps no pauses, it never looks, and no queue pauses.
func NewWatcher(store driver.Store, scope string, reporter *report.Reporter) *Watcher {
	keeper, err := KeeperOf(store)
	return &Watcher{store: keeper, unsupported: err, scope: scope, reporter: reporter}
}

// OnLook has listener called with the result of each look that succeeds, before any gate hears of it. The calls
// come from many goroutines, and must not block. Call OnLook before anything looks.
func (w *Watcher) OnLook(listener func(driver.Pauses)) { w.listeners = append(w.listeners, listener) }

// Run looks at once and then about once a second, until ctx ends. While looks fail, each queue stays as it is.
func (w *Watcher) Run(ctx context.Context) {
	if w.store == nil || len(w.gates) == 0 {
		return
	}
	lastSuccess := time.Now()
	for {
		start := time.Now()
		switch err := w.Look(ctx); {
		case err == nil:
			lastSuccess = start
		case ctx.Err() != nil:
			return
		case time.Since(lastSuccess) > report.Interval:
			w.reporter.Report(ctx, "read the pauses", err)
		default:
			w.reporter.WarnOrReport(ctx, "read the pauses", err)
		}
		if !wait.Sleep(ctx, lookInterval-time.Since(start)) {
			return
		}
	}
}

// Look reads the pauses once, and tells each gate.
func (w *Watcher) Look(ctx context.Context) error {
	if w.store == nil || len(w.gates) == 0 {
		return nil
	}
	_, err := w.look(ctx)
	return err
}

func (w *Watcher) look(ctx context.Context) (driver.Pauses, error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	event := w.lastEvent.Add(1)
	found, err := w.store.Pauses(ctx, w.scope)
	if err != nil {
		return found, err
	}
	for _, listener := range w.listeners {
		listener(found)
	}
	for _, g := range w.gates {
		var records []record
		for _, cause := range causes {
			records = append(records, g.recordIn(found, cause))
		}
		g.observe(event, records...)
	}
	return found, nil
}

// Package services reports when another service consumes the same queue, so that each gets only some of its messages.
package services

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
	"github.com/qgen-go/qgen/runtime/internal/core/report"
)

const (
	// maxOthers limits how many names are kept between two checks. They come from the network.
	maxOthers = 16
	// forgetTimeout is how long a shutdown waits to remove the service's record, which otherwise expires.
	forgetTimeout = 2 * time.Second
)

// A Watcher looks for other services on one queue. Consuming does not depend on it, so its own errors are only
// logged at the debug level.
type Watcher struct {
	Service  string // the name of this process's service
	Queue    driver.Queue
	Route    driver.Route
	Broker   driver.Broker
	Store    driver.Store
	Reporter *report.Reporter
	Logger   *slog.Logger

	mu    sync.Mutex
	heard map[string]bool // the other services that the broker has named since the last check
}

// Run checks at once, and then once in [driver.AnnounceEvery] until ctx ends. It reports at most once.
func (w *Watcher) Run(ctx context.Context) {
	defer w.forget(ctx)
	var listening sync.WaitGroup
	defer listening.Wait()
	heard := make(chan struct{}, 1)
	listening.Go(func() { w.listen(ctx, heard) })
	wake := heard // nil once this has reported

	ticker := time.NewTicker(driver.AnnounceEvery)
	defer ticker.Stop()
	for {
		others := w.check(ctx)
		if len(others) > 0 && wake != nil {
			wake = nil // From now on, the checks only keep the record current.
			w.Reporter.Report(ctx, "receive every message", fmt.Errorf(
				"this service, %q, shares the queue with %q, and each message goes to only one of them; "+
					"publish to a topic with a queue for each service, "+
					"or if they are one service, give them the same Config.Service and Config.Scope",
				w.Service, others))
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-wake:
		}
	}
}

// listen notes the services that the broker names, and signals each on wake.
func (w *Watcher) listen(ctx context.Context, wake chan<- struct{}) {
	broker, ok := w.Broker.(driver.ServiceWatcher)
	if !ok {
		return
	}
	err := broker.WatchServices(ctx, w.Queue, w.Service, func(other string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.heard == nil {
			w.heard = map[string]bool{}
		}
		if len(w.heard) < maxOthers {
			w.heard[other] = true
		}
		select {
		case wake <- struct{}{}:
		default:
		}
	})
	w.logFailure(ctx, err)
}

// check records this service, and returns the other ones. What the broker knows is copied to the store, because
// that is where qgenctl looks.
func (w *Watcher) check(ctx context.Context) (others []string) {
	w.mu.Lock()
	names := append(slices.Collect(maps.Keys(w.heard)), w.Service)
	clear(w.heard)
	w.mu.Unlock()

	for _, log := range w.logs() {
		recorded, err := log.RecordServices(ctx, log.route, w.Queue, names)
		w.logFailure(ctx, err)
		names = append(names, recorded...)
		slices.Sort(names)
		names = slices.Compact(names)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == w.Service })
}

// forget removes this service's records, so that a service that takes the queue over later is not warned.
// Any replica that is still running writes them again at its next check.
func (w *Watcher) forget(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), forgetTimeout)
	defer cancel()
	for _, log := range w.logs() {
		w.logFailure(ctx, log.ForgetService(ctx, log.route, w.Queue, w.Service))
	}
}

// A routedLog is a log with the route that leads from it to the queue.
type routedLog struct {
	driver.ServiceLog
	route driver.Route
}

// logs returns the broker's log, if the broker is another database than the store, and then the store's.
func (w *Watcher) logs() (logs []routedLog) {
	if log, ok := w.Broker.(driver.ServiceLog); ok && w.Route.Relay {
		logs = append(logs, routedLog{ServiceLog: log})
	}
	if log, ok := w.Store.(driver.ServiceLog); ok {
		logs = append(logs, routedLog{ServiceLog: log, route: w.Route})
	}
	return logs
}

func (w *Watcher) logFailure(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		w.Logger.DebugContext(ctx, "cannot look for other services on the queue", "error", errtext.Of(err))
	}
}

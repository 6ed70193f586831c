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
	// maxOthers limits how many names are kept for a queue between two checks. They come from the network.
	maxOthers = 16
	// forgetTimeout is how long a shutdown waits to remove the service's record, which otherwise expires.
	forgetTimeout = 2 * time.Second
)

// A Watcher looks for other services on the queues of one Run. Consuming does not depend on it, so its own errors
// are only logged at the debug level.
type Watcher struct {
	Service string // the name of this process's service
	Queues  []Queue
	Route   driver.Route
	Broker  driver.Broker
	Store   driver.Store
	Logger  *slog.Logger

	mu       sync.Mutex
	heard    map[string]map[string]bool // by queue, the other services that the broker has named since the last check
	reported map[string]bool            // by queue
}

// A Queue is a queue with the reporter for it.
type Queue struct {
	Queue    driver.Queue
	Reporter *report.Reporter
}

// Run checks at once, and then once in [driver.AnnounceEvery] until ctx ends. It reports each queue at most once.
func (w *Watcher) Run(ctx context.Context) {
	if len(w.Queues) == 0 {
		return
	}
	w.heard, w.reported = map[string]map[string]bool{}, map[string]bool{}
	defer w.forget(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	wake := make(chan struct{}, 1)
	if broker, ok := w.Broker.(driver.ServiceWatcher); ok {
		for _, q := range w.Queues {
			background.Go(func() { w.listen(ctx, broker, q.Queue, wake) })
		}
	}

	ticker := time.NewTicker(driver.AnnounceEvery)
	defer ticker.Stop()
	for {
		services := w.check(ctx)
		for _, q := range w.Queues {
			others := slices.DeleteFunc(services[q.Queue.Name], func(name string) bool { return name == w.Service })
			if len(others) > 0 && w.markReported(q.Queue.Name) {
				background.Go(func() { w.report(ctx, q, others) }) // The hook of each queue may take seconds.
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-wake:
		}
	}
}

// markReported reports whether this is its first call for the queue. Later checks only keep the record current.
func (w *Watcher) markReported(queue string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	isFirst := !w.reported[queue]
	w.reported[queue] = true
	return isFirst
}

func (w *Watcher) report(ctx context.Context, q Queue, others []string) {
	q.Reporter.Report(ctx, "receive every message", fmt.Errorf(
		"this service, %q, shares the queue with %q, and each message goes to only one of them; "+
			"publish to a topic with a queue for each service, "+
			"or if they are one service, give them the same Config.Service and Config.Scope",
		w.Service, others))
}

// listen notes the services that the broker names for a queue, and signals each on wake until the queue is reported.
func (w *Watcher) listen(ctx context.Context, broker driver.ServiceWatcher, q driver.Queue, wake chan<- struct{}) {
	err := broker.WatchServices(ctx, q, w.Service, func(other string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.heard[q.Name] == nil {
			w.heard[q.Name] = map[string]bool{}
		}
		if len(w.heard[q.Name]) < maxOthers {
			w.heard[q.Name][other] = true
		}
		if w.reported[q.Name] {
			return
		}
		select {
		case wake <- struct{}{}:
		default:
		}
	})
	w.logFailure(ctx, err)
}

// check records this service, and returns all services of each queue. What the broker knows is copied to the store,
// because that is where qgenctl looks.
func (w *Watcher) check(ctx context.Context) map[string][]string {
	services := map[string][]string{}
	w.mu.Lock()
	for _, q := range w.Queues {
		services[q.Queue.Name] = append(slices.Collect(maps.Keys(w.heard[q.Queue.Name])), w.Service)
	}
	clear(w.heard)
	w.mu.Unlock()

	for _, log := range w.logs() {
		recorded, err := log.RecordServices(ctx, log.route, services)
		w.logFailure(ctx, err)
		for queue, names := range services {
			names = append(names, recorded[queue]...)
			slices.Sort(names)
			services[queue] = slices.Compact(names)
		}
	}
	return services
}

// forget removes this service's records, so that a service that takes a queue over later is not warned.
// Any replica that is still running writes them again at its next check.
func (w *Watcher) forget(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), forgetTimeout)
	defer cancel()
	var queues []string
	for _, q := range w.Queues {
		queues = append(queues, q.Queue.Name)
	}
	for _, log := range w.logs() {
		w.logFailure(ctx, log.ForgetService(ctx, log.route, queues, w.Service))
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
		w.Logger.DebugContext(ctx, "cannot look for other services on the queues", "error", errtext.Of(err))
	}
}

package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A relay moves messages from the store's outbox to the broker, at least once. A message leaves the
// outbox only after the broker has confirmed it, or as a dead letter if the broker never will.
type relay struct {
	cfg     Config
	phases  phases
	route   driver.Route
	retrier *retrier
	alerter *alerter

	// resting holds the queues whose last send was slow to fail. They are left alone for a while,
	// so that they do not hold up the others.
	resting map[string]rest

	mu            sync.Mutex
	undeliverable map[string]bool // the queues for which this relay has stored a dead letter
}

type rest struct {
	until time.Time
	cause error
}

var relayBackoff = Backoff{Initial: 250 * time.Millisecond, Factor: 2, Max: 30 * time.Second, Jitter: 0.2}

const (
	relayTimeout = 30 * time.Second // for one batch
	// relayTriesToReport is the number of tries that relayBackoff fits into about a minute.
	relayTriesToReport = 9
	// strandedAfter is how long messages may wait for another broker's relay before that is reported.
	strandedAfter = 5 * time.Minute
)

func newRelay(run *run) *relay {
	cfg := run.cfg
	cfg.Logger = cfg.Logger.With("outbox", true)
	r := &relay{
		cfg: cfg, phases: run.phases, route: run.route, retrier: newRetrier("outbox", cfg, run.supervisor),
		resting: map[string]rest{}, undeliverable: map[string]bool{},
	}
	r.alerter = newAlerter(cfg, run, r.retrier.reporter, r.queuesToAlert)
	return r
}

// shared returns the store's outbox if it can tell this relay's messages from others'.
func (r *relay) shared() (driver.SharedOutbox, bool) {
	store, ok := r.cfg.Store.(driver.SharedOutbox)
	return store, ok && r.route.Broker != ""
}

func (r *relay) subscribe(ctx context.Context) (driver.Subscription, error) {
	if store, ok := r.shared(); ok {
		return store.OutboxFor(ctx, r.route, r.cfg.Lease)
	}
	return r.cfg.Store.Outbox(ctx, r.cfg.Scope, r.cfg.Lease)
}

// run relays until the shutdown.
func (r *relay) run(outbox driver.Subscription) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(r.watchStranded)
	stopAlerts := r.alerter.start()
	defer stopAlerts()
	flight := newInFlight(outbox, r.cfg, r.phases, r.retrier, func([]driver.Settlement) {})
	defer flight.close()
	for {
		batch := flight.fetch(driver.MaxBatchCount)
		if len(batch) == 0 {
			return
		}
		for _, s := range r.forwardAll(batch) {
			flight.settle(s)
		}
	}
}

// drain relays until the outbox has nothing due, or the broker takes none of a batch.
func (r *relay) drain() error {
	outbox, err := r.subscribe(r.phases.stop)
	if err != nil {
		return err
	}
	defer func() { _ = outbox.Close() }() // everything is settled by then
	poller, ok := outbox.(driver.Poller)
	if !ok {
		return errors.New("qgen: this store's outbox can be relayed only by Run")
	}
	for {
		batch, err := poller.Poll(r.phases.stop, driver.MaxBatchCount)
		if len(batch) == 0 {
			return err
		}
		settlements := r.forwardAll(batch)
		if err := outbox.Settle(r.phases.final, settlements); err != nil || !slices.ContainsFunc(settlements, isAck) {
			return err
		}
	}
}

// watchStranded reports messages that are for a broker whose relay does not come for them.
func (r *relay) watchStranded() {
	store, ok := r.shared()
	stop := r.phases.stop
	for ok && stop.Err() == nil {
		// An error here is an error for the fetches too, which log it.
		if n, err := store.Stranded(stop, r.route, strandedAfter); n > 0 && err == nil {
			r.retrier.reporter.report(stop, "relay messages for another broker", fmt.Errorf(
				"%d have waited for more than %v; start the service that has that broker, or if this one "+
					"has replaced it, release them as docs/operations.md says", n, strandedAfter))
		}
		sleep(stop, reportInterval)
	}
}

// queuesToAlert returns the queues that may have an undeliverable message without an alert. No
// consumer of such a queue need share this store.
func (r *relay) queuesToAlert(ctx context.Context) ([]string, error) {
	if store, ok := r.cfg.Store.(driver.SharedOutbox); ok {
		queues, err := store.QueuesToAlert(ctx, r.cfg.Scope, ReasonUndeliverable)
		if !errors.Is(err, errors.ErrUnsupported) {
			return queues, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.undeliverable)), nil
}

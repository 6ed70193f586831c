// Package relay is the background service that moves messages from the store's outbox to the broker, at least
// once. A message leaves the outbox only after the broker has confirmed it, or as a dead letter if the broker
// will never accept it.
package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/inflight"
	"github.com/qgen-go/qgen/runtime/internal/core/outage"
	"github.com/qgen-go/qgen/runtime/internal/core/report"
	"github.com/qgen-go/qgen/runtime/internal/core/shutdown"
	"github.com/qgen-go/qgen/runtime/internal/wait"
)

// strandedAfter is how long messages may wait for the relay of another broker before that is reported.
const strandedAfter = 5 * time.Minute

// A Relay reads the outbox of one scope, and passes each batch to its Forwarder.
type Relay struct {
	Store     driver.Outbox
	Route     driver.Route
	Lease     time.Duration
	Forwarder *Forwarder
	Phases    shutdown.Phases
	Retrier   *outage.Retrier
	Reporter  *report.Reporter
	Logger    *slog.Logger
}

// sharedOutbox returns the store's outbox if it can tell the messages for this relay's broker from others.
func (r *Relay) sharedOutbox() (_ driver.SharedOutbox, ok bool) {
	outbox, ok := r.Store.(driver.SharedOutbox)
	return outbox, ok && r.Route.Broker != ""
}

// Subscribe returns the subscription to pass to Run. The caller closes it after Run has returned.
func (r *Relay) Subscribe(ctx context.Context) (driver.Subscription, error) {
	if outbox, ok := r.sharedOutbox(); ok {
		return outbox.OutboxFor(ctx, r.Route, r.Lease)
	}
	return r.Store.Outbox(ctx, r.Route.Scope, r.Lease)
}

// Run relays until the shutdown is complete.
func (r *Relay) Run(outbox driver.Subscription) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(r.reportStranded)

	tracker := &inflight.Tracker{
		Subscription: outbox,
		Lease:        r.Lease,
		Phases:       r.Phases,
		Retrier:      r.Retrier,
		Logger:       r.Logger,
	}
	tracker.Start()
	defer tracker.Close()

	for {
		batch := tracker.Fetch(r.Phases.Stop, driver.MaxBatchCount)
		if len(batch) == 0 {
			return
		}
		for _, settlement := range r.Forwarder.forward(batch) {
			tracker.Settle(settlement)
		}
	}
}

// Drain relays until the outbox has no message due, or until the broker accepts no message of a batch.
// It takes the place of Run where nothing can run in the background.
func (r *Relay) Drain() error {
	outbox, err := r.Subscribe(r.Phases.Stop)
	if err != nil {
		return err
	}
	defer func() { _ = outbox.Close() }() // Every message is settled by then.
	poller, ok := outbox.(driver.Poller)
	if !ok {
		return errors.New("qgen: this store's outbox can be relayed only by Run")
	}

	for {
		batch, err := poller.Poll(r.Phases.Stop, driver.MaxBatchCount)
		if len(batch) == 0 {
			return err
		}
		settlements := r.Forwarder.forward(batch)
		if err := outbox.Settle(r.Phases.Final, settlements); err != nil {
			return err
		}
		if !slices.ContainsFunc(settlements, inflight.IsAck) {
			return nil
		}
	}
}

// reportStranded reports, until the shutdown, messages in the outbox that are meant for another broker and
// that no relay has taken.
func (r *Relay) reportStranded() {
	outbox, ok := r.sharedOutbox()
	if !ok {
		return
	}
	ctx := r.Phases.Stop
	for ctx.Err() == nil {
		// An error is not logged here: it makes the relay's fetches fail too, and they log it.
		count, err := outbox.Stranded(ctx, r.Route, strandedAfter)
		if err == nil && count > 0 {
			r.Reporter.Report(ctx, "relay messages for another broker", fmt.Errorf(
				"%d have waited for more than %v; start the service that has that broker, or if this one "+
					"has replaced it, release them as docs/operations.md says", count, strandedAfter))
		}
		wait.Sleep(ctx, report.Interval)
	}
}

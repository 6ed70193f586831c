// Package alerts has the background services that call the hooks for dead letters: an [Alerter] calls
// Config.OnDeadLetter, and a [Grouper] calls Config.OnDeadLetterGroup.
//
// The store keeps with each dead letter whether its alert is due, and counts the letters of each cause. So an alert
// survives a crash, and any process that has the queue can fire it.
package alerts

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
	"github.com/qgen-go/qgen/runtime/internal/core/report"
	"github.com/qgen-go/qgen/runtime/internal/core/shutdown"
	"github.com/qgen-go/qgen/runtime/internal/core/supervise"
)

// Config holds what an [Alerter] depends on.
type Config struct {
	Hook  func(context.Context, driver.DeadLetter) error // if it is nil, the alerter does nothing
	Store driver.DeadLetters
	Scope string
	// Lease is how long an alert stays with this process. The hook has half of it to return.
	Lease      time.Duration
	Phases     shutdown.Phases
	Supervisor *supervise.Supervisor
	Reporter   *report.Reporter
	Logger     *slog.Logger
	// Queues returns the queues that may have an alert due.
	Queues func(context.Context) ([]string, error)
}

// An Alerter fires the alerts of some queues.
type Alerter struct {
	cfg  Config
	wake chan struct{} // has an element from a call of Notify until the background loop wakes up
}

// New returns an alerter that is not yet running.
func New(cfg Config) *Alerter { return &Alerter{cfg: cfg, wake: make(chan struct{}, 1)} }

// Notify says that an alert may be due, as for a new dead letter. It never blocks, and is safe for concurrent use.
func (a *Alerter) Notify() {
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

// Start fires alerts in the background: at once, and after each call of Notify. A [Finder] makes that call for what
// no new dead letter announces. Stop fires what is still due, and then returns.
func (a *Alerter) Start() (stop func()) {
	if a.cfg.Hook == nil {
		return func() {}
	}
	running, cancel := context.WithCancel(a.cfg.Phases.Final)
	var loop sync.WaitGroup
	loop.Go(func() {
		for running.Err() == nil {
			a.fireDueAndLog()
			select {
			case <-a.wake:
			case <-running.Done():
			}
		}
		a.fireDueAndLog()
	})
	return func() {
		cancel()
		loop.Wait()
	}
}

func (a *Alerter) fireDueAndLog() {
	ctx := a.cfg.Phases.Abort
	if err := a.FireDue(ctx); err != nil && ctx.Err() == nil {
		a.cfg.Reporter.WarnOrReport(ctx, "read or record alerts", err)
	}
}

// FireIfNotified is [Alerter.FireDue], but makes no call to the store unless Notify has been called.
// It is for an alerter that has not been started.
func (a *Alerter) FireIfNotified(ctx context.Context) error {
	if len(a.wake) == 0 {
		return nil
	}
	return a.FireDue(ctx)
}

// FireDue calls the hook for each dead letter whose alert is due. It returns an error of the store.
// An error of the hook is logged, and that alert is due again a lease later.
func (a *Alerter) FireDue(ctx context.Context) error {
	if a.cfg.Hook == nil {
		return nil
	}
	queues, err := a.cfg.Queues(ctx)
	if err != nil {
		return err
	}
	for _, queue := range queues {
		if err := a.fireQueue(ctx, queue); err != nil {
			return err
		}
	}
	return nil
}

func (a *Alerter) fireQueue(ctx context.Context, queue string) error {
	for {
		letter, err := a.cfg.Store.NextAlert(ctx, a.cfg.Scope, queue, a.cfg.Lease)
		if letter == nil || err != nil {
			return err
		}
		if err := a.callHook(ctx, *letter); err != nil {
			a.cfg.Logger.ErrorContext(ctx, "the alert hook failed, and will be called again",
				"dead_letter", letter.ID, "error", errtext.Of(err))
			continue
		}
		if err := a.cfg.Store.Alerted(a.cfg.Phases.Final, letter.ID); err != nil {
			return err
		}
	}
}

func (a *Alerter) callHook(ctx context.Context, letter driver.DeadLetter) error {
	ctx, cancel := context.WithTimeout(ctx, a.cfg.Lease/2)
	defer cancel()
	_, err := a.cfg.Supervisor.Call(ctx, func() error { return a.cfg.Hook(ctx, letter) })
	return err
}

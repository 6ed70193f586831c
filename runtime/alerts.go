package runtime

import (
	"context"
	"sync"
)

// An alerter calls [Config.OnDeadLetter] for the dead letters of some queues. It does nothing
// without that hook.
type alerter struct {
	cfg        Config
	phases     phases
	supervisor *supervisor
	reporter   *reporter
	queues     func(context.Context) ([]string, error) // those that may have an alert due
	stored     chan struct{}                           // has an element once a letter is new
}

func newAlerter(cfg Config, r *run, reporter *reporter, queues func(context.Context) ([]string, error)) *alerter {
	return &alerter{
		cfg: cfg, phases: r.phases, supervisor: r.supervisor, reporter: reporter, queues: queues,
		stored: make(chan struct{}, 1),
	}
}

// notify says that a dead letter has been stored.
func (a *alerter) notify() {
	select {
	case a.stored <- struct{}{}:
	default:
	}
}

// start fires the alerts of new dead letters in the background, and those that another process did
// not finish. Stop fires what is left, and then returns.
func (a *alerter) start() (stop func()) {
	if a.cfg.OnDeadLetter == nil {
		return func() {}
	}
	running, cancel := context.WithCancel(a.phases.final)
	var loop sync.WaitGroup
	loop.Go(func() {
		abort := a.phases.abort
		for last := false; ; last = !wait(running, a.cfg.Lease/2, a.stored) {
			if err := a.fireDue(abort); err != nil && abort.Err() == nil {
				a.reporter.warnOrReport(abort, "read or record alerts", err)
			}
			if last {
				return
			}
		}
	})
	return func() {
		cancel()
		loop.Wait()
	}
}

// fireNew is fireDue, but asks the store only if notify has been called.
func (a *alerter) fireNew(ctx context.Context) error {
	if len(a.stored) == 0 {
		return nil
	}
	return a.fireDue(ctx)
}

// fireDue calls the hook for each dead letter whose alert is due.
func (a *alerter) fireDue(ctx context.Context) error {
	if a.cfg.OnDeadLetter == nil {
		return nil
	}
	queues, err := a.queues(ctx)
	for _, queue := range queues {
		if err := a.fireQueue(ctx, queue); err != nil {
			return err
		}
	}
	return err
}

func (a *alerter) fireQueue(ctx context.Context, queue string) error {
	for {
		letter, err := a.cfg.Store.NextAlert(ctx, a.cfg.Scope, queue, a.cfg.Lease)
		if letter == nil || err != nil {
			return err
		}
		hook, cancel := context.WithTimeout(ctx, a.cfg.Lease/2)
		_, err = a.supervisor.call(hook, func() error { return a.cfg.OnDeadLetter(hook, *letter) })
		cancel()
		if err != nil {
			a.cfg.Logger.ErrorContext(ctx, "the alert hook failed, and will be called again",
				"dead_letter", letter.ID, "error", errorText(err))
		} else if err := a.cfg.Store.Alerted(a.phases.final, letter.ID); err != nil {
			return err
		}
	}
}

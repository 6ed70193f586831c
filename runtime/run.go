package runtime

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Run consumes the given queues, and relays the outbox if the Broker is not the Store, until ctx
// ends. It then stops fetching, hands back what has not started, lets running handlers finish within
// the grace period, settles them, and returns nil.
//
// It returns an error if it cannot start. After that it outlasts any outage of broker or store, and
// tells [Config.OnError] of what needs a person.
func Run(ctx context.Context, cfg Config, consumers ...Consumer) error {
	r, err := newRun(ctx, cfg, consumers)
	if err != nil {
		return err
	}
	defer r.close()

	ready := func(context.Context) error { return nil }
	if store, ok := r.cfg.Store.(driver.Attacher); ok {
		var queues []driver.Queue
		for _, c := range consumers {
			queues = append(queues, driverQueue(c.queue))
		}
		attachment, err := store.Attach(ctx, r.route, queues)
		if err != nil {
			return unlessStopped(ctx, fmt.Errorf("qgen: attach to the store: %w", err))
		}
		defer func() { _ = attachment.Close() }() // nothing uses it by then
		ready = attachment.Ready
	}

	var loops []func()
	for _, c := range consumers {
		sub, err := r.cfg.Broker.Subscribe(ctx, c.Describe(r.cfg))
		if err != nil {
			return unlessStopped(ctx, fmt.Errorf("qgen: subscribe to %s: %w", c.queue.Name, err))
		}
		defer func() { _ = sub.Close() }() // everything is settled by then
		runner := newQueueRunner(r, c)
		loops = append(loops, func() { runner.run(sub, ready) })
	}
	if r.route.Relay {
		relay := newRelay(r)
		outbox, err := relay.subscribe(ctx)
		if err != nil {
			return unlessStopped(ctx, fmt.Errorf("qgen: subscribe to the outbox: %w", err))
		}
		defer func() { _ = outbox.Close() }()
		loops = append(loops, func() { relay.run(outbox) })
	}

	var wg sync.WaitGroup
	for _, loop := range loops {
		wg.Go(loop)
	}
	<-ctx.Done()
	wg.Wait()
	return nil
}

func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// A run is what the queues and the relay of one call of Run, Process or Maintain share.
type run struct {
	cfg            Config
	route          driver.Route
	phases         phases
	endPhases      func()
	supervisor     *supervisor
	isolation      *isolation
	leaveIsolation func()
	background     sync.WaitGroup // goroutines that end with phases.final
}

func newRun(ctx context.Context, cfg Config, consumers []Consumer) (*run, error) {
	if err := errors.Join(cfg.check(), checkConsumers(consumers)); err != nil {
		return nil, err
	}
	r := &run{cfg: cfg.withDefaults(), route: cfg.route()}
	r.phases, r.endPhases = newPhases(ctx, r.cfg.ShutdownGrace)
	r.isolation, r.leaveIsolation = joinIsolation(cfg.Store)
	r.supervisor = newSupervisor(r.phases)
	return r, nil
}

func (r *run) close() {
	r.endPhases()
	r.background.Wait()
	r.leaveIsolation()
}

// phases are the steps of a shutdown. Each context has the values of Run's.
type phases struct {
	stop  context.Context // when it ends, nothing new starts
	abort context.Context // a grace period later, handlers are cancelled
	final context.Context // and a little later, recording their results is given up
}

func newPhases(ctx context.Context, grace time.Duration) (phases, func()) {
	abort, cancelAbort := context.WithCancelCause(context.WithoutCancel(ctx))
	final, cancelFinal := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		sleep(final, grace)
		cancelAbort(errors.New("the shutdown's grace period ended"))
		sleep(final, 2*patience)
		cancelFinal()
	})
	return phases{ctx, abort, final}, func() {
		stop()
		cancelFinal()
		cancelAbort(nil)
	}
}

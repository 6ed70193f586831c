package runtime

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// Run consumes the given queues, and relays the outbox if the Broker is not the Store, until ctx
// ends. It then stops fetching, hands back what has not started, lets running handlers finish within
// the grace period, settles them, and returns nil.
//
// It returns an error if it cannot start. After that it outlasts any outage of broker or store.
func Run(ctx context.Context, cfg Config, consumers ...Consumer) error {
	if err := errors.Join(cfg.check(), checkConsumers(consumers)); err != nil {
		return err
	}
	cfg = cfg.withDefaults()
	p, cancel := newPhases(ctx, cfg.ShutdownGrace)
	defer cancel()

	var loops []func()
	for _, c := range consumers {
		sub, err := cfg.Broker.Subscribe(ctx, c.Describe(cfg))
		if err != nil {
			return unlessStopped(ctx, fmt.Errorf("qgen: subscribe to %s: %w", c.queue.Name, err))
		}
		defer func() { _ = sub.Close() }() // everything is settled by then
		s := newStation(cfg, p, c)
		loops = append(loops, func() { s.run(sub) })
	}
	if cfg.route().Relay {
		sub, err := cfg.Store.Outbox(ctx, cfg.Scope, cfg.Lease)
		if err != nil {
			return unlessStopped(ctx, fmt.Errorf("qgen: subscribe to the outbox: %w", err))
		}
		defer func() { _ = sub.Close() }()
		loops = append(loops, func() { newRelay(cfg, p).run(sub) })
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

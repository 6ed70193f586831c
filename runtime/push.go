package runtime

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Process takes the place of [Run] where a platform pushes messages. It calls settle once for each
// of msgs, as soon as that one is decided, and then fires the alerts of new dead letters. The end of
// ctx is a shutdown. It is for adapters.
func Process(ctx context.Context, cfg Config, c Consumer, msgs []*driver.Message, settle func(driver.Settlement)) error {
	if err := errors.Join(cfg.check(), checkConsumers([]Consumer{c})); err != nil {
		return err
	}
	cfg = cfg.withDefaults()
	p, cancel := newPhases(ctx, cfg.ShutdownGrace)
	defer cancel()
	s := newStation(cfg, p, c)

	var workers sync.WaitGroup
	busy := make(chan struct{}, s.Workers)
	for _, msg := range msgs {
		busy <- struct{}{}
		workers.Go(func() {
			settle(s.process(msg))
			<-busy
		})
	}
	workers.Wait()
	if s.OnDeadLetter == nil || len(s.buried) == 0 {
		return nil
	}
	return s.alert(s.abort)
}

// Maintain does once what [Run] does in the background: it relays the outbox, and for each of
// consumers fires the alerts that are due and sweeps old claims. It is for adapters.
func Maintain(ctx context.Context, cfg Config, consumers ...Consumer) error {
	if err := errors.Join(cfg.check(), checkConsumers(consumers)); err != nil {
		return err
	}
	cfg = cfg.withDefaults()
	p, cancel := newPhases(ctx, cfg.ShutdownGrace)
	defer cancel()

	var err error
	if cfg.route().Relay {
		err = newRelay(cfg, p).drain()
	}
	var stations []*station
	for _, c := range consumers {
		s := newStation(cfg, p, c)
		if stations = append(stations, s); s.OnDeadLetter != nil {
			err = errors.Join(err, s.alert(ctx))
		}
	}
	for _, s := range stations { // last, as a long sweep may use up what the platform allows
		for n := 1; n > 0 && s.settings.KeepClaims > 0; {
			var sweepErr error
			n, sweepErr = s.Store.Sweep(ctx, s.Scope, s.queue.Name, s.settings.KeepClaims)
			err = errors.Join(err, sweepErr)
		}
	}
	return err
}

// drain relays until the outbox has nothing due, or the broker refuses a message.
func (r *relay) drain() error {
	outbox, err := r.Store.Outbox(r.stop, r.Scope, r.Lease)
	if err != nil {
		return err
	}
	defer func() { _ = outbox.Close() }() // everything is settled by then
	poller, ok := outbox.(driver.Poller)
	if !ok {
		return errors.New("qgen: this store's outbox can be relayed only by Run")
	}
	for {
		batch, err := poller.Poll(r.stop, driver.MaxBatchCount)
		if len(batch) == 0 {
			return err
		}
		settlements := r.forwardAll(batch)
		refused := slices.ContainsFunc(settlements, func(s driver.Settlement) bool { return s.Action != driver.Ack })
		if err := outbox.Settle(r.final, settlements); err != nil || refused || len(batch) < driver.MaxBatchCount {
			return err
		}
	}
}

package runtime

import (
	"context"
	"errors"
	"fmt"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Process takes the place of [Run] where a platform pushes messages. It calls settle once for each
// of msgs, as soon as that one is decided, and then fires the alerts of new dead letters. The end of
// ctx is a shutdown. It is for adapters.
func Process(
	ctx context.Context, cfg Config, c Consumer, msgs []*driver.Message, settle func(driver.Settlement),
) error {
	a, err := newAssembler(ctx, cfg, []Consumer{c})
	if err != nil {
		return err
	}
	defer a.close()
	a.pushed = true
	if c.queue.Order != nil {
		pusher, ok := cfg.Broker.(driver.OrderedPusher)
		if !ok {
			return fmt.Errorf("qgen: the queue %s has order_by, which a platform that pushes messages cannot keep; "+
				"use newest_wins in its place", c.queue.Name)
		}
		pusher.PushInOrder(driverQueue(c.queue), c.order())
	}

	queue := a.queue(c, nil)
	queue.processPushed(msgs, settle)
	err = queue.drainIfOverdue()
	return errors.Join(err, queue.alerter.FireIfNotified(a.phases.Abort), a.grouper.FireIfNotified(a.phases.Abort))
}

// Maintain does once what [Run] does in the background: it relays the outbox, and for each of
// consumers sends the ticks and fires the alerts that are due, runs up to 100 messages that are due in
// the inboxes, and sweeps old claims. It is for adapters.
func Maintain(ctx context.Context, cfg Config, consumers ...Consumer) error {
	a, err := newAssembler(ctx, cfg, consumers)
	if err != nil {
		return err
	}
	defer a.close()
	a.pushed = true

	// Ticks come first, so that this call relays them too.
	var errs []error
	for _, c := range consumers {
		if ticker := a.ticker(c); ticker != nil {
			errs = append(errs, ticker.SendDue(ctx))
		}
	}
	if a.route.Relay {
		outbox := a.outbox()
		errs = append(errs, outbox.relay.Drain())
		if len(consumers) > 0 {
			errs = append(errs, outbox.alerter.FireDue(ctx))
		} else {
			// A Worker makes such a call after each batch, and should not pay for a query each time.
			errs = append(errs, outbox.alerter.FireIfNotified(ctx))
		}
	}

	var queues []queueParts
	for _, c := range consumers {
		queues = append(queues, a.queue(c, nil))
	}
	errs = append(errs, a.pauses.Look(ctx))
	for _, queue := range queues {
		errs = append(errs, queue.alerter.FireDue(ctx), queue.gate.Upkeep(ctx))
	}
	errs = append(errs, a.grouper.FireDue(ctx), a.runInboxes(queues))
	// Sweep last, as a long sweep may use up the time or the calls that the platform allows.
	for _, queue := range queues {
		errs = append(errs, queue.sweeper.Drain(ctx))
	}
	return errors.Join(errs...)
}

// runInboxes runs the messages that are due in the inboxes, and then relays and alerts what their handlers have left.
// It comes after the first round of those, as handlers may take long.
func (a *assembler) runInboxes(queues []queueParts) error {
	ranAny, err := drainInboxes(queues)
	if !ranAny {
		return err
	}
	errs := []error{err}
	for _, queue := range queues {
		errs = append(errs, queue.alerter.FireIfNotified(a.phases.Abort))
	}
	if a.route.Relay {
		outbox := a.outbox()
		errs = append(errs, outbox.relay.Drain(), outbox.alerter.FireIfNotified(a.phases.Abort))
	}
	return errors.Join(append(errs, a.grouper.FireIfNotified(a.phases.Abort))...)
}

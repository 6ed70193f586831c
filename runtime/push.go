package runtime

import (
	"context"
	"errors"
	"sync"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Process takes the place of [Run] where a platform pushes messages. It calls settle once for each
// of msgs, as soon as that one is decided, and then fires the alerts of new dead letters. The end of
// ctx is a shutdown. It is for adapters.
func Process(ctx context.Context, cfg Config, c Consumer, msgs []*driver.Message, settle func(driver.Settlement)) error {
	r, err := newRun(ctx, cfg, []Consumer{c})
	if err != nil {
		return err
	}
	defer r.close()
	c.settings.GroupCommit = false
	q := newQueueRunner(r, c)
	q.limiter.pushed = true

	var mu sync.Mutex
	var settled []driver.Settlement
	dispatcher := &dispatcher{runner: q, settle: func(s driver.Settlement) {
		settle(s)
		mu.Lock()
		defer mu.Unlock()
		settled = append(settled, s)
	}}
	dispatcher.dispatch(msgs)
	dispatcher.wait()
	q.attempts.forgetAcked(r.phases.final, settled)
	return q.alerter.fireNew(r.phases.abort)
}

// Maintain does once what [Run] does in the background: it relays the outbox, and for each of
// consumers fires the alerts that are due and sweeps old claims. It is for adapters.
func Maintain(ctx context.Context, cfg Config, consumers ...Consumer) error {
	r, err := newRun(ctx, cfg, consumers)
	if err != nil {
		return err
	}
	defer r.close()

	if r.route.Relay {
		relay := newRelay(r)
		err = relay.drain()
		if len(consumers) > 0 {
			err = errors.Join(err, relay.alerter.fireDue(ctx))
		} else { // as after each batch in a Worker, which must not pay for a search
			err = errors.Join(err, relay.alerter.fireNew(ctx))
		}
	}
	var runners []*queueRunner
	for _, c := range consumers {
		q := newQueueRunner(r, c)
		runners = append(runners, q)
		err = errors.Join(err, q.alerter.fireDue(ctx))
	}
	for _, q := range runners { // last, as a long sweep may use up what the platform allows
		for swept := 1; swept > 0 && q.consumer.settings.KeepClaims > 0; {
			var sweepErr error
			swept, sweepErr = q.sweep(ctx)
			err = errors.Join(err, sweepErr)
		}
	}
	return err
}

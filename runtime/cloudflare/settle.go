package cloudflare

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/runtime/driver"
)

// A receipt is the Receipt of a message. It remembers enough that a repeated Settle sends no second copy.
type receipt struct {
	leaseID string
	copied  atomic.Bool // whether a copy has been sent in the message's place
	settled atomic.Bool // whether the API has answered its ack or retry
}

type lease struct {
	ID           string `json:"lease_id"`
	DelaySeconds *int   `json:"delay_seconds,omitempty"`
}

type verdicts struct {
	Acks    []lease `json:"acks"`
	Retries []lease `json:"retries"`
}

// Settle implements [driver.Subscription]. See [cflimits.Policy] for the messages that it sends again.
func (s *subscription) Settle(ctx context.Context, settlements []driver.Settlement) error {
	s.resend(ctx, settlements)
	return errors.Join(s.settleOn(ctx, false, settlements), s.settleOn(ctx, true, settlements))
}

// resend sends the copies that the policy asks for. A message whose copy fails is retried instead.
func (s *subscription) resend(ctx context.Context, settlements []driver.Settlement) {
	var open []driver.Settlement
	for _, each := range settlements {
		r := each.Message.Receipt.(*receipt)
		if !r.copied.Load() && !r.settled.Load() {
			open = append(open, each)
		}
	}
	queue := s.consumer.Queue
	check := func(batch []driver.Outgoing) error { return s.broker.Check(queue, batch) }
	send := func(batch []driver.Outgoing) error { return s.broker.post(ctx, s.queueName(false), copies(batch), nil) }
	for _, m := range s.policy.Resend(open, time.Now(), check, send) {
		m.Receipt.(*receipt).copied.Store(true)
	}
}

// settleOn acks and retries the messages that came from the queue, or those from its dead letter queue.
func (s *subscription) settleOn(ctx context.Context, dead bool, settlements []driver.Settlement) error {
	v := verdicts{[]lease{}, []lease{}}
	var receipts []*receipt
	for _, each := range settlements {
		r := each.Message.Receipt.(*receipt)
		if each.Message.Dead != dead || r.settled.Load() {
			continue
		}
		receipts = append(receipts, r)
		if each.Action == driver.Ack || r.copied.Load() {
			v.Acks = append(v.Acks, lease{ID: r.leaseID})
		} else {
			v.Retries = append(v.Retries, lease{r.leaseID, new(cflimits.Seconds(s.policy.RetryDelay(each)))})
		}
	}
	if len(receipts) == 0 {
		return nil
	}
	err := s.acknowledge(ctx, s.queueName(dead), v)
	if err != nil && !errors.Is(err, errNoQueue) { // The leases of a deleted queue are gone with it.
		return err
	}
	for _, r := range receipts {
		r.settled.Store(true)
	}
	return nil
}

// acknowledge repeats what the API did not count, but not for ever: a lease that it does not know
// will not become known, and the message's next delivery finds the claim.
func (s *subscription) acknowledge(ctx context.Context, queue string, v verdicts) error {
	for try := 1; try <= 3 && len(v.Acks)+len(v.Retries) > 0; try++ {
		var result struct {
			AckCount, RetryCount int
			Warnings             any // by lease, or in older replies a list
		}
		r := request{path: "/messages/ack", body: v, repeatable: true}
		if err := s.broker.post(ctx, queue, r, &result); err != nil {
			return err
		}
		warned, _ := result.Warnings.(map[string]any)
		left := verdicts{[]lease{}, []lease{}}
		for _, l := range v.Acks {
			if warned[l.ID] != nil || len(warned) == 0 && result.AckCount < len(v.Acks) {
				left.Acks = append(left.Acks, l)
			}
		}
		for _, l := range v.Retries { // only by name: a second retry could hit the next delivery
			if warned[l.ID] != nil {
				left.Retries = append(left.Retries, l)
			}
		}
		v = left
	}
	return nil
}

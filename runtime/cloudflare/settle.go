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

func receiptOf(m *driver.Message) *receipt { return m.Receipt.(*receipt) }

// An ackRequest is the body of the request that acks and retries messages.
type ackRequest struct {
	Acks    []ackEntry `json:"acks"`
	Retries []ackEntry `json:"retries"`
}

// newAckRequest returns a request whose lists are empty, and not null, in JSON.
func newAckRequest() ackRequest { return ackRequest{Acks: []ackEntry{}, Retries: []ackEntry{}} }

func (r ackRequest) isEmpty() bool { return len(r.Acks) == 0 && len(r.Retries) == 0 }

type ackEntry struct {
	LeaseID      string `json:"lease_id"`
	DelaySeconds *int   `json:"delay_seconds,omitempty"`
}

type ackResult struct {
	AckCount   int
	RetryCount int
	Warnings   any // an object with a member for each lease that was not settled, or in older replies a list
}

// Settle implements [driver.Subscription]. [cflimits.Policy] decides which messages are replaced by copies.
func (s *subscription) Settle(ctx context.Context, settlements []driver.Settlement) error {
	s.sendCopies(ctx, settlements)
	mainErr := s.settleOn(ctx, s.main, settlements)
	deadErr := s.settleOn(ctx, s.dead, settlements)
	return errors.Join(mainErr, deadErr)
}

// sendCopies sends the copies that the policy asks for, and notes in each receipt that its copy was sent.
func (s *subscription) sendCopies(ctx context.Context, settlements []driver.Settlement) {
	var pending []driver.Settlement
	for _, each := range settlements {
		if r := receiptOf(each.Message); !r.copied.Load() && !r.settled.Load() {
			pending = append(pending, each)
		}
	}

	send := func(batch []driver.Outgoing) error { return s.api.post(ctx, s.main.name, copyRequest(batch), nil) }
	for _, m := range s.policy.SendCopies(pending, time.Now(), checkBodies, send) {
		receiptOf(m).copied.Store(true)
	}
}

// settleOn acks and retries those of the messages that came from the given source.
func (s *subscription) settleOn(ctx context.Context, from source, settlements []driver.Settlement) error {
	body := newAckRequest()
	var receipts []*receipt
	for _, each := range settlements {
		r := receiptOf(each.Message)
		if each.Message.Dead != from.isDead || r.settled.Load() {
			continue
		}
		receipts = append(receipts, r)
		if each.Action == driver.Ack || r.copied.Load() {
			body.Acks = append(body.Acks, ackEntry{LeaseID: r.leaseID})
		} else {
			delay := cflimits.Seconds(s.policy.RetryDelay(each))
			body.Retries = append(body.Retries, ackEntry{LeaseID: r.leaseID, DelaySeconds: &delay})
		}
	}

	err := s.acknowledge(ctx, from.name, body)
	if err != nil && !errors.Is(err, errNoQueue) { // The leases of a deleted queue are gone with it.
		return err
	}
	for _, r := range receipts {
		r.settled.Store(true)
	}
	return nil
}

// acknowledge sends body, and repeats what the API reports as not applied. It gives up after three tries, with no
// error: a lease that the API does not know will not become known, and the message's next delivery finds its claim.
func (s *subscription) acknowledge(ctx context.Context, queue string, body ackRequest) error {
	for try := 1; try <= 3 && !body.isEmpty(); try++ {
		var result ackResult
		r := request{path: "/messages/ack", body: body, repeatable: true}
		if err := s.api.post(ctx, queue, r, &result); err != nil {
			return err
		}
		body = notApplied(body, result)
	}
	return nil
}

// notApplied returns the part of a request that should be sent again, judging by its result.
func notApplied(sent ackRequest, result ackResult) ackRequest {
	warnings, _ := result.Warnings.(map[string]any)
	rest := newAckRequest()

	// An ack is safe to repeat, so all are repeated if the API does not say which ones it has missed.
	missedUnnamed := len(warnings) == 0 && result.AckCount < len(sent.Acks)
	for _, entry := range sent.Acks {
		if warnings[entry.LeaseID] != nil || missedUnnamed {
			rest.Acks = append(rest.Acks, entry)
		}
	}
	// A retry is repeated only if the API names it, because a second retry could hit the message's next delivery.
	for _, entry := range sent.Retries {
		if warnings[entry.LeaseID] != nil {
			rest.Retries = append(rest.Retries, entry)
		}
	}
	return rest
}

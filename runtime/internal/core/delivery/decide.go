package delivery

import (
	"context"
	"crypto/rand"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
	"github.com/qgen-go/qgen/runtime/internal/wait"
)

// prepare loads the message's history and decodes its body. It ends a delivery that cannot reach a handler.
func (d *Delivery) prepare() (_ driver.Settlement, ended bool) {
	p := d.processor
	if d.permit.Ended() {
		return d.handBack(0), true
	}

	var err error
	d.history, err = p.Attempts.Load(d.permit.Context(), d.msg)
	if err != nil {
		return d.postpone(), true
	}

	d.job, err = p.Decode(d.msg.Body, d.msg.ID)
	if err != nil {
		return d.carryOut(p.Policy.OnDecodeError(d.facts(), err)), true
	}

	d.bid = driver.Bid{
		Scope:       p.Route.Scope,
		Key:         d.job.Key,
		Queue:       p.Queue.Name,
		MessageID:   d.msg.ID,
		Fingerprint: d.job.Fingerprint,
		Token:       rand.Text(),
		Lease:       p.Lease,
		Entity:      d.job.Entity,
		Version:     d.job.Version,
	}
	return driver.Settlement{}, false
}

// decide takes a prepared delivery to its end. It asks the protocol what to do about the state of the key,
// and after each step that does not end the delivery, it looks up the claim and asks again.
func (d *Delivery) decide() driver.Settlement {
	p := d.processor
	d.hasKeyLock = p.KeyLocks.TryLock(d.job.Key)
	defer d.releaseKeyLock()

	// Under a limit, always look the key up first, so that a duplicate does not use up a slot or a turn.
	skipLookup := d.hasKeyLock && p.Policy.MayAssumeNewKey(d.facts()) && !p.Limiter.IsSet()
	var key protocol.KeyState
	for {
		if !skipLookup {
			if err := d.readKeyState(&key); err != nil {
				return d.carryOut(protocol.OnClaimError(err, d.permit.Ended()))
			}
		}
		skipLookup = false

		decision := p.Policy.OnArrival(d.facts(), key)
		if settlement, ended := d.step(decision, &key); ended {
			return settlement
		}
	}
}

// step does what OnArrival has decided. Unless that ends the delivery, it notes in key what has happened.
func (d *Delivery) step(decision protocol.Decision, key *protocol.KeyState) (_ driver.Settlement, ended bool) {
	p := d.processor
	switch decision.Action {
	case protocol.RunHandler:
		d.bid.Replaces = key.Claim.Token // empty unless it takes over an expired claim
		if settlement, ended := d.run(); ended {
			return settlement, true
		}
		key.LostBid = true

	case protocol.WaitForKeyLock:
		if !d.waitWithoutWorker(d.lockKey) {
			// Expect the other delivery to take about as long again as it has taken so far.
			return d.handBackToWait(p.KeyLocks.HeldFor(d.job.Key)), true
		}

	case protocol.WaitForClaim:
		sleep := func(ctx context.Context) bool { return wait.Sleep(ctx, decision.Delay) }
		if !d.waitWithoutWorker(sleep) {
			return d.handBackToWait(0), true
		}
		key.Waits++
		key.LostBid = false

	case protocol.ReleaseOwnClaim:
		if err := d.releaseClaim(); err != nil {
			return d.postpone(), true
		}
		key.LostBid = false

	default:
		return d.carryOut(decision), true
	}
	return driver.Settlement{}, false
}

// readKeyState looks up the claim, and updates key with what it finds.
func (d *Delivery) readKeyState(key *protocol.KeyState) error {
	claim, err := d.lookUpClaim(d.permit.Context())
	if err != nil {
		return err
	}
	key.Claim = claim
	key.Conflict = d.conflictWith(claim)
	key.OwnClaim = claim.Token == d.bid.Token
	key.LockedByAnother = !d.hasKeyLock
	return nil
}

// conflictWith returns an error if claim was made for other must_match values than the message has.
func (d *Delivery) conflictWith(claim driver.Claim) error {
	if claim.State == driver.Unclaimed {
		return nil
	}
	return d.job.Conflict(claim.Fingerprint)
}

func (d *Delivery) lockKey(ctx context.Context) bool {
	d.hasKeyLock = d.processor.KeyLocks.Lock(ctx, d.job.Key)
	return d.hasKeyLock
}

func (d *Delivery) lookUpClaim(ctx context.Context) (driver.Claim, error) {
	p := d.processor
	var claim driver.Claim
	err := p.Retrier.Do(ctx, "look up a claim", func() (err error) {
		claim, err = p.Claims.Lookup(ctx, d.bid.Scope, d.bid.Key)
		return err
	})
	return claim, err
}

func (d *Delivery) releaseClaim() error {
	p, ctx := d.processor, d.permit.Context()
	return p.Retrier.Do(ctx, "release a claim", func() error { return p.Claims.Release(ctx, d.bid) })
}

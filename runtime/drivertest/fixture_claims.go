package drivertest

import (
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// The helpers in this file read and write claims directly, as another process would.

// holderToken is the token of the claims that acquire makes.
const holderToken = "holder"

// bid returns a bid for the key of an order, with a lease of an hour.
func (f *fixture) bid(order, token string) driver.Bid {
	f.t.Helper()
	body, err := f.message.Encode(f.queue, charge{Order: order, Amount: 1})
	f.noError(err)
	parsed, err := f.queue.Parse(body)
	f.noError(err)
	_, id, err := f.message.Decode(parsed, "id")
	f.noError(err)

	return driver.Bid{
		Key:         id.Key,
		Fingerprint: id.Fingerprint,
		Queue:       f.queue.Name,
		MessageID:   "id",
		Token:       token,
		Lease:       time.Hour,
	}
}

// bids returns a bid for each order.
func (f *fixture) bids(orders []string) (bids []driver.Bid) {
	for _, order := range orders {
		bids = append(bids, f.bid(order, "t"))
	}
	return bids
}

// acquire makes the key of an order Running under holderToken, and returns the bid that won.
func (f *fixture) acquire(order string) driver.Bid {
	f.t.Helper()
	b := f.bid(order, holderToken)
	f.equal("the result of Acquire for an unclaimed key", must(f.store.Acquire(f.ctx, b))(f), true)
	return b
}

// expireLease ends the lease of the claim that b has won.
func (f *fixture) expireLease(b driver.Bid) {
	f.t.Helper()
	b.Lease = 0
	f.equal("the result of Renew with a lease of zero", must(f.store.Renew(f.ctx, b))(f), true)
}

// markDone makes the key of b Done, whoever holds its claim.
func (f *fixture) markDone(b driver.Bid) {
	f.t.Helper()
	b.Replaces = driver.AnyToken
	f.equal("the result of Complete with AnyToken", must(f.store.Complete(f.ctx, b, driver.Route{}, nil))(f), true)
}

// lookup returns the claim on the key of an order.
func (f *fixture) lookup(order string) driver.Claim {
	f.t.Helper()
	return must(f.store.Lookup(f.ctx, "", f.bid(order, "").Key))(f)
}

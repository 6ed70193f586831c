package sqlstore

import (
	"context"

	"github.com/qgen-go/qgen/runtime/driver"
)

const (
	running = "running"
	done    = "done"

	whereKey = " WHERE scope = ? AND idempotency_key = ?"
	// whereHeld fences a write: it does nothing once another token has the claim.
	whereHeld = whereKey + " AND state = 'running' AND token = ?"
)

// Lookup implements [driver.Claims].
func (s *Store) Lookup(ctx context.Context, scope, key string) (_ driver.Claim, err error) {
	var row claimRow
	err = s.read(ctx, func(r runner) error {
		_, err := r.first(`SELECT `+claimRowColumns+` FROM qgen_processed_messages`+whereKey, r.dialect.anew(scope, key), row.dest()...)
		return err
	})
	return row.claim(), err
}

type claimRow struct {
	state, token, fingerprint string
	lease                     int64
}

const claimRowColumns = "state, token, fingerprint, lease_until - {now}"

func (r *claimRow) dest() []any { return []any{&r.state, &r.token, &r.fingerprint, &r.lease} }

func (r *claimRow) claim() driver.Claim {
	c := driver.Claim{Token: r.token, Fingerprint: r.fingerprint}
	switch r.state {
	case running:
		c.State, c.Lease = driver.Running, fromMillis(r.lease)
	case done:
		c.State = driver.Done
	}
	return c
}

const (
	intoClaims = `INSERT INTO qgen_processed_messages
		(state, token, lease_until, fingerprint, queue, message_id, updated_at, scope, idempotency_key)`
	claimValues = `?, ?, {now} + ?, ?, ?, ?, {now}, ?, ?`
	insertClaim = intoClaims + ` VALUES (` + claimValues + `)`
)

func claimArgs(b driver.Bid, state string) []any {
	if state == done {
		b.Token, b.Lease = "", 0
	}
	return []any{state, b.Token, millis(b.Lease), b.Fingerprint, b.Queue, b.MessageID, b.Scope, b.Key}
}

// claim puts the key in the given state if the bid wins.
func (r runner) claim(b driver.Bid, state string) (bool, error) {
	const update = `UPDATE qgen_processed_messages
		SET state = ?, token = ?, lease_until = {now} + ?, fingerprint = ?, queue = ?, message_id = ?, updated_at = {now}`
	args := claimArgs(b, state)
	insert := func() (bool, error) { return r.change(insertClaim+" {if new}", args...) }
	switch b.Replaces {
	case "":
		return insert()
	case driver.AnyToken:
		// Between two statements another delivery can take or release the key. Only done is final.
		for {
			if won, err := r.change(update+whereKey+" AND state = 'running'", args...); won || err != nil {
				return won, err
			}
			if won, err := insert(); won || err != nil {
				return won, err
			}
			isDone, err := r.first(`SELECT 1 FROM qgen_processed_messages`+whereKey+" AND state = 'done'", []any{b.Scope, b.Key}, new(int))
			if isDone || err != nil {
				return false, err
			}
		}
	}
	return r.change(update+whereHeld+" AND lease_until <= {now}", append(args, b.Replaces)...)
}

// Acquire implements [driver.Claims].
func (s *Store) Acquire(ctx context.Context, b driver.Bid) (won bool, err error) {
	err = s.write(ctx, ordinary, func(r runner) error {
		won, err = r.claim(b, running)
		return err
	})
	return won && err == nil, err
}

// Renew implements [driver.Claims].
func (s *Store) Renew(ctx context.Context, b driver.Bid) (bool, error) {
	return s.change(ctx, renewal, `UPDATE qgen_processed_messages SET lease_until = {now} + ?`+whereHeld, millis(b.Lease), b.Scope, b.Key, b.Token)
}

// Release implements [driver.Claims].
func (s *Store) Release(ctx context.Context, b driver.Bid) error {
	_, err := s.change(ctx, ordinary, `DELETE FROM qgen_processed_messages`+whereHeld, b.Scope, b.Key, b.Token)
	return err
}

// Complete implements [driver.Claims].
func (s *Store) Complete(ctx context.Context, b driver.Bid, route driver.Route, work func(driver.Tx) error) (won bool, err error) {
	if work == nil {
		err = s.write(ctx, ordinary, func(r runner) error {
			won, err = r.claim(b, done)
			return err
		})
		return won && err == nil, err
	}
	if s.dialect.Collects {
		return s.completeCollected(ctx, b, route, work)
	}
	return s.completeWith(ctx, b, route, work)
}

package sqlstore

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime/driver"
)

// completeCollected is Complete for a database whose only transaction is a batch. Nothing is locked
// while work runs. The batch holds a plain INSERT of the claim, so that it fails as a whole for
// every racer but the first.
func (s *Store) completeCollected(ctx context.Context, b driver.Bid, route driver.Route, work func(driver.Tx) error) (bool, error) {
	if c, err := s.Lookup(ctx, b.Scope, b.Key); err != nil || !wins(b, c) {
		return false, err
	}
	worked := false
	t := s.handlerTransaction(b.Queue)
	err := s.transact(ctx, t, func(runner) error {
		if err := newHandlerTx(s, t.conn.Conn, route).run(ctx, work); err != nil {
			return final{err}
		}
		worked = true
		// After the handler's statements, as a collecting transaction cannot read once it has written.
		exec := runner{context.WithoutCancel(ctx), t.conn, s.dialect}.exec
		var err error
		switch b.Replaces {
		case "":
		case driver.AnyToken:
			err = exec("DELETE FROM qgen_processed_messages"+whereKey+" AND state = 'running'", b.Scope, b.Key)
		default:
			err = exec("DELETE FROM qgen_processed_messages"+whereHeld+" AND lease_until <= {now}", b.Scope, b.Key, b.Replaces)
		}
		return errors.Join(err, exec(insertClaim, claimArgs(b, done)...))
	})
	if err == nil || !worked {
		return err == nil, err
	}
	// The error's text is no contract. The claim says whether a racer, or this very batch, was first.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statementTimeout)
	defer cancel()
	switch c, lookupErr := s.Lookup(ctx, b.Scope, b.Key); {
	case lookupErr != nil:
		return false, err
	case wins(b, c):
		return false, rolledBack(err)
	}
	return false, nil
}

func wins(b driver.Bid, c driver.Claim) bool {
	return c.State == driver.Unclaimed || c.State == driver.Running && (b.Replaces == driver.AnyToken || b.Replaces == c.Token && c.Lease <= 0)
}

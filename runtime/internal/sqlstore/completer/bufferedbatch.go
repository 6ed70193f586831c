package completer

import (
	"context"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/claims"
)

// CompleteBatch implements [driver.Batcher] with two calls to the database, and at most one call of work. It leaves
// the search for a message that fails to the runtime, which tries smaller parts.
func (c *buffered) CompleteBatch(
	ctx context.Context, bids []driver.Bid, route driver.Route, work func([]int, driver.Tx) error,
) ([]driver.Member, error) {
	members := make([]driver.Member, len(bids))
	found, err := c.lookUpAll(ctx, bids)
	if err != nil {
		return members, err
	}
	indexes := chooseWinners(bids, found, members)
	if len(indexes) == 0 {
		return members, nil
	}
	winners := make([]driver.Bid, len(indexes))
	for n, i := range indexes {
		winners[n] = bids[i]
	}

	var workErr error
	tx := c.db.HandlerTx(bids[0].Queue)
	_, err = c.transact(ctx, &tx, winners, route, func(tx driver.Tx) error {
		workErr = work(indexes, tx)
		return workErr
	})
	switch {
	case workErr != nil && len(indexes) == 1:
		members[indexes[0]].Err = workErr
	case workErr != nil:
		// Any of the bids may be to blame, so all are left untried.
	case err != nil:
		return members, err
	default:
		for _, i := range indexes {
			members[i].Won = true
		}
	}
	return members, nil
}

// chooseWinners returns the indexes of the bids that can commit together, and fills in the members of lost and stale
// ones. It leaves a bid untried if an earlier bid has a higher version of the same entity. Whether the bid is stale
// then depends on whether that one commits.
func chooseWinners(bids []driver.Bid, found []claims.Found, members []driver.Member) (indexes []int) {
	highest := map[string]string{} // by entity
	for i, b := range bids {
		switch wins, err := wouldWin(b, found[i]); {
		case err != nil:
			members[i].Stale = true
		case !wins:
			members[i] = driver.Member{Lost: true, Claim: found[i].Claim}
		case b.Version >= highest[b.Entity]:
			highest[b.Entity] = b.Version
			indexes = append(indexes, i)
		}
	}
	return indexes
}

package driver

import "context"

// A Grouper is a [Store] that can complete many keys in one transaction. The setting group_commit needs it.
type Grouper interface {
	// CompleteGroup is like [Claims.Complete] for several bids at once. The caller guarantees that the bids have
	// the same scope and queue, that their keys differ, and that none sets [Bid.Replaces].
	//
	// CompleteGroup calls work with the index of each bid that wins. It must make one call at a time.
	//
	// If work fails for a bid, the store must undo that call's writes, leave its key unclaimed, and still commit
	// the other bids. To do so it may also undo calls that succeeded, and repeat them.
	//
	// The store may leave bids untried to keep its transaction short. Once ctx has ended, it must try no further
	// bid.
	//
	// CompleteGroup must return one [Member] for each bid, even with an error. After an error, only
	// [Member.Err] is meaningful, and the transaction may or may not have committed.
	CompleteGroup(ctx context.Context, bids []Bid, r Route, work func(bid int, tx Tx) error) ([]Member, error)
}

// A Member is the result for one bid of a group. The zero value means that the bid was left untried.
type Member struct {
	// Won is true if the bid won and its work was committed.
	Won bool
	// Err is the error from work. It must be nil if the group as a whole caused the failure, as in a deadlock.
	Err error
	// Lost is true if the key already had a claim.
	Lost bool
	// Claim is the claim that the bid lost to, or the zero value if the store could not read it.
	Claim Claim
	// Unfit is true if the work cannot share a transaction: the store stopped it at a statement that needs a
	// transaction of its own, such as SAVEPOINT. The store must then leave the remaining bids untried.
	Unfit bool
	// Stale is true if the bid's version is lower than its entity's mark. See [MarkKeeper].
	Stale bool
}

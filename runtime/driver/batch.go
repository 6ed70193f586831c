package driver

import "context"

// A Batcher is a [Store] that can give the keys of many messages to one call of a handler. Without one, each call
// of a batch handler holds one message.
type Batcher interface {
	// CompleteBatch is like [Grouper.CompleteGroup], but calls work once with the indexes of all bids that win, in
	// rising order. That call may run any statement that the work of [Claims.Complete] may. Work must not keep or
	// change the indexes.
	//
	// If a call fails, the store must undo its writes. It may then call work for smaller parts, one call at a
	// time, and commit those that succeed. It must set [Member.Err] only from a call for that one bid. It must leave
	// the key of each bid unclaimed, unless a call for that bid has succeeded. It may leave any bid untried.
	// Once ctx has ended, it must make no further call.
	CompleteBatch(ctx context.Context, bids []Bid, r Route, work func(bids []int, tx Tx) error) ([]Member, error)
}

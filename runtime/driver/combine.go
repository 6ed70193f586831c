package driver

import "context"

// A Combiner is a [Store] that can serve the transactions of many messages with a few calls to its database, although
// their handlers run side by side. The runtime uses it where a platform pushes batches.
type Combiner interface {
	// LookAhead reads in one call what [Claims.Complete] would read for each of bids. Only their Scope, Queue, Key
	// and Entity are set. The first two are the same for all, and keys may repeat.
	LookAhead(ctx context.Context, bids []Bid) (Lookahead, error)
}

// A Lookahead is what [Combiner.LookAhead] has read. It is safe for concurrent use.
type Lookahead interface {
	// Complete is [Claims.Complete] with fewer calls to the database, for any bid and for work that is not nil.
	//
	// Once work has succeeded, Complete may call onQueued, on the caller's goroutine, to say that the commit waits
	// for others to join it. The runtime may then start another handler. That handler's queries should see this
	// commit, and its failure must not affect this one.
	Complete(ctx context.Context, b Bid, r Route, work func(Tx) error, onQueued func()) (bool, error)
}

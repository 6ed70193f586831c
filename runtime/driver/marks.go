package driver

import "errors"

// A MarkKeeper is a [Store] that honours [Bid.Entity] and [Bid.Version]. The setting newest_wins needs it.
//
// An entity's mark is the highest version that has been committed for it. The store must keep a separate mark for
// each scope, queue and entity, and must never delete one. A bid whose version is lower than the mark is stale. A
// bid whose version equals the mark is not.
//
// For a stale bid that would otherwise win, [Claims.Complete] must return [ErrStale], commit nothing, and leave the
// key unclaimed. For a bid that wins, it must raise the mark together with the work's writes, or not at all. The
// comparison must hold at the commit: work must never commit after work with a higher version for its entity.
//
// [Grouper.CompleteGroup] and [Batcher.CompleteBatch] must do the same, and set [Member.Stale] in place of returning
// an error. They must not count a version whose work they have undone. They may leave a bid untried if an earlier one
// has a higher version.
type MarkKeeper interface {
	// CheckMarks returns an error if the store cannot keep marks, for example because its tables are too old. A
	// consumer with newest_wins then does not start. CheckMarks must make no request.
	CheckMarks() error
}

// ErrStale says that a bid's version is lower than its entity's mark, and that nothing was committed.
var ErrStale = errors.New("a newer version has been handled")

package driver

import (
	"context"
	"time"
)

// A Tallier is a [Store] that counts dead letters by their cause. Config.OnDeadLetterGroup needs it.
//
// The store keeps a [Tally] for each scope, queue, reason and cause. If [Origin.Cause] is set, Bury must add the
// letter to its tally, in the transaction that stores the letter. That also holds for [Inbox.Bury]. A Bury that stores
// no letter, or has no cause, must count nothing.
//
// To take a tally is to move its letters into a [DeadLetterGroup], which the tally holds until its alert is recorded.
type Tallier interface {
	// CheckTallies returns an error if the store cannot keep tallies, for example because its tables are too old.
	// It must make no request.
	CheckTallies() error

	// Tallies returns the tallies of a scope.
	Tallies(ctx context.Context, scope string) ([]Tally, error)

	// TakeGroup returns a group of t, and sets the tally's RetryAt to a lease from now.
	//
	// If t.RetryAt is zero, it must move all letters of the tally into a new group, and set TakenAt. It must return
	// nil instead if the tally has no letters, holds a group, or has been taken since t was read.
	//
	// Otherwise it must return the group that the tally holds, unchanged, or nil if RetryAt has not come.
	TakeGroup(ctx context.Context, t Tally, lease time.Duration) (*DeadLetterGroup, error)

	// GroupAlerted removes g from its tally. It must leave any later group alone, which has another Example.ID.
	GroupAlerted(ctx context.Context, g DeadLetterGroup) error

	// ForgetTally deletes t, unless it has letters, holds a group, or has been taken since t was read.
	ForgetTally(ctx context.Context, t Tally) error
}

// A Tally is the state of one cause of dead letters. Its times are on the store's clock.
type Tally struct {
	Scope, Queue string
	Reason       Reason
	Cause        string

	// Letters counts the letters that are in no group yet. If there are any, First is the earliest FailedAt of those.
	Letters int
	First   time.Time
	// TakenAt is when the last group was made. It is zero if none has been.
	TakenAt time.Time
	// RetryAt is when the lease of the group that the tally holds ends. It is zero if the tally holds none.
	RetryAt time.Time
	// ReadAt is when the tally was read.
	ReadAt time.Time
}

// A DeadLetterGroup stands for dead letters that have one cause, and are announced together.
type DeadLetterGroup struct {
	Scope, Queue string
	Reason       Reason
	// Cause is a short name for what the errors of the letters have in common. Later groups with the same error have
	// the same name. It is "other" for letters with different errors, which are put together if a queue has very many.
	Cause string

	// Count is the number of letters in the group. No letter is in two groups.
	Count int
	// First and Last are the earliest and the latest FailedAt of those letters.
	First, Last time.Time
	// Example is one of those letters. If it has been deleted from the store, only its ID is set.
	Example DeadLetter

	// Open counts all dead letters of the queue with this reason that are open now, in this group or not.
	// It is zero if a person has already dealt with them.
	Open int
}

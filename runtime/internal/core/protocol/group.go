package protocol

import "github.com/qgen-go/qgen/runtime/driver"

// MayJoinGroup reports whether a message may share a transaction with others, under group_commit or in a call of a
// batch handler. A group claims its keys without reading them first, so it takes only messages for which that is
// allowed. It takes no redelivered message, as that can be the one that failed a group or crashed a process.
func (p Policy) MayJoinGroup(d Delivery, external bool) bool {
	return !external && !IsRedelivered(d.Message) && p.MayAssumeNewKey(d)
}

// A GroupResult is what has become of one message in a transaction that it shared with others.
type GroupResult struct {
	// Member is what the store says about the message.
	Member driver.Member
	// GroupFailed says that the whole transaction has ended with an error, and may or may not have committed.
	GroupFailed bool
	// TrySmaller says that the transaction has failed after a call of a batch handler, and not by an outage.
	TrySmaller bool
	// TimedOut says that the message's handler has run out of time.
	TimedOut bool
	// Conflict is not nil if the claim in Member was made for other must_match values than the message has.
	Conflict error
	// Aborted says that a shutdown's grace period has ended, which cancels each handler.
	Aborted bool
}

// OnGroupEnd decides one member of a group. It ends only the simple cases: done, a duplicate, stale, a snooze,
// a throttle, and a failure that will be retried. Any other member leaves the group, at no cost in attempts.
func (p Policy) OnGroupEnd(d Delivery, r GroupResult) Decision {
	member := r.Member
	wait, _ := requestedWait(member.Err)
	waitsForFree := wait != "" && canWaitForFree(d)
	switch {
	case member.Unfit:
		// The handler has run a statement that needs a transaction of its own.
		return Decision{Action: LeaveGroup}

	case r.TimedOut:
		// The handler may have waited for a lock that another group held.
		return Decision{Action: LeaveGroup}

	case r.GroupFailed && r.TrySmaller:
		// One message may be to blame, as for a constraint that is checked at the commit.
		return Decision{Action: JoinNextGroup}

	case r.GroupFailed:
		// The key's claim will tell whether the transaction has committed.
		return Decision{Action: LeaveGroup}

	case member.Stale:
		return Decision{Action: AckStale}

	case member.Err != nil && (isPermanent(member.Err) || p.IsLastAttempt(d) && !waitsForFree):
		// The handler may have failed on what another member wrote. A failure is final only in its own transaction.
		return Decision{Action: LeaveGroup}

	case member.Err != nil || member.Won:
		return p.OnHandlerEnd(d, Result{Err: member.Err, Aborted: r.Aborted})

	case member.Claim.State == driver.Done && r.Conflict == nil:
		return Decision{Action: AckDuplicate}

	case member.Lost:
		// The key is running elsewhere, or has a conflict. OnArrival decides both.
		return Decision{Action: LeaveGroup}

	default:
		// The store has ended the transaction before it came to this member, or has left the member for later.
		return Decision{Action: JoinNextGroup}
	}
}

package protocol

import (
	"errors"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// OnClaimError decides a message whose claim could not be read or written. Outages have been waited out by
// then, so err belongs to this message or to the configuration, unless the queue is stopping, for
// a pause or a shutdown.
func OnClaimError(err error, stopping bool) Decision {
	if errors.Is(err, driver.ErrRejected) && !stopping {
		// The store will never accept this key.
		return deadLetter(ReasonInvalid, err)
	}
	return Decision{Action: Postpone}
}

// The bounds of the delay for a message that is handed back because it has to wait.
const (
	minHandBackDelay = time.Second
	maxHandBackDelay = 30 * time.Second
)

// OnCannotWait decides a message that has to wait for about the expected time, but not in this process:
// the queue is stopping, or too many of its deliveries are waiting already.
func OnCannotWait(expected time.Duration, stopping bool) Decision {
	if stopping {
		// Another process may be able to take the message at once.
		return Decision{Action: HandBack}
	}
	return Decision{Action: HandBack, Delay: min(max(expected, minHandBackDelay), maxHandBackDelay)}
}

// HandBackIsFree reports whether a message can be handed back without losing an attempt.
func HandBackIsFree(d Delivery) bool { return d.Message.FreeHandBack || d.HasAttemptLog }

// WaitsInInboxWhilePaused reports whether a message of a paused queue must move to the inbox, in place of being
// handed back. It is for a platform that pushes messages, and for a broker that cannot keep their ids.
//
// One hand-back is safe for a new message: its broker either sends a copy that is new again, or counts the delivery.
// In the second case the message comes again as a redelivery, and more of those could end with its deletion.
// A copy would also lose the message's failures, or change a key that is its id.
func WaitsInInboxWhilePaused(msg *driver.Message, q driver.Queue) bool {
	return !msg.FreeHandBack && (IsRedelivered(msg) || q.KeyedByID)
}

// Package protocol holds the decisions of the delivery protocol, as functions from facts to a [Decision].
// It calls no store, broker or handler: package delivery gathers the facts and carries out the decisions.
//
// Each file follows one part of docs/guarantees.md, row by row:
//
//	arrival.go   When a message arrives
//	result.go    When the handler ends
//	history.go   Crashes
//	group.go     Group commit
//	handback.go  When the store or the broker fails, and Sharing
//
// The file middleware.go follows the table in docs/middleware.md, and signal.go says what a run of a handler
// means for the pauses in docs/back-pressure.md.
package protocol

import (
	"time"

	"github.com/qgen-go/qgen/internal/backoff"
	"github.com/qgen-go/qgen/runtime/driver"
)

// A Policy holds the consumer settings that the decisions depend on. The spec's keys are in the comments.
type Policy struct {
	MaxRetries        int            // max_retries
	Backoff           backoff.Policy // backoff
	HoldInDoubt       bool           // in_doubt: hold
	DropPermanent     bool           // on_permanent: drop
	IgnoreUnknownTags bool           // unknown_tag: ignore
}

// A Delivery is what is known about a message before its key is looked up.
type Delivery struct {
	Message *driver.Message
	History History
	// HasAttemptLog says that History comes from the store's attempt log. Without a log it is the broker's
	// count of deliveries, which grows with each delivery whatever its cause.
	HasAttemptLog bool
	// HasInbox says that the store can keep the message while it waits, in place of its broker.
	HasInbox bool
	// FreeFailure says that the queue's breaker takes a failure of this run for an outage, as it does in a probe.
	FreeFailure bool
}

// An Action is what the runtime does next with a delivery.
type Action string

// These actions end a delivery.
const (
	AckDone      Action = "ack"             // Ack the message, as its effect has just been recorded.
	AckDuplicate Action = "ack a duplicate" // Ack the message, as its effect was recorded before.
	AckStale     Action = "ack as stale"    // Ack the message without an effect, as a newer version has had one.
	Ignore       Action = "ignore"          // Ack the message without an effect, as its tag is unknown.
	Drop         Action = "drop"            // Ack the message without an effect, after a permanent error.
	Retry        Action = "retry"           // Record the history Next, and have it delivered again after Delay.
	DeadLetter   Action = "dead letter"     // Store a dead letter, and then ack the message.
	HandBack     Action = "hand back"       // Have it delivered again after Delay, without spending an attempt.
	Postpone     Action = "postpone"        // Hand it back for a while, because a call to the store has failed.
)

// These actions end a delivery too. Each records the history Next, and has the message delivered again after
// Delay without spending an attempt. Unless its broker keeps it for free, the message waits in the inbox.
const (
	Snoozed   Action = "snooze"         // The handler has asked for this message to wait.
	Throttled Action = "throttle"       // The handler has asked for the whole queue to wait.
	RetryFree Action = "retry for free" // The handler has failed, and the breaker takes that for an outage.
)

// After one of these actions, the delivery is decided again.
const (
	// RunHandler claims the key and, if that succeeds, runs the handler.
	RunHandler Action = "run the handler"
	// WaitForKeyLock waits until no other delivery of this process is working on the key.
	WaitForKeyLock Action = "wait for the key's lock"
	// WaitForClaim waits for Delay, because another process is working on the key.
	WaitForClaim Action = "wait for the claim"
	// ReleaseOwnClaim deletes a claim that this delivery has made, and under which no handler has run.
	ReleaseOwnClaim Action = "release its own claim"
	// LeaveGroup decides a member of a group from the start, as if there had been no group.
	LeaveGroup Action = "leave the group"
	// JoinNextGroup puts a member of a group into the group's next transaction.
	JoinNextGroup Action = "join the next group"
)

// A Decision is an action with its arguments.
type Decision struct {
	Action Action
	Cause  error         // the error behind Ignore, Drop, Retry, DeadLetter, Throttled or RetryFree
	Delay  time.Duration // for WaitForClaim, and for each action after which the message comes again
	Next   History       // the history that the next delivery starts from, for an action that records one
	Reason driver.Reason // for DeadLetter
	// UnlessDone turns DeadLetter into AckDuplicate if one more lookup finds the key done. A duplicate may
	// have done the work meanwhile, or a commit that seemed to fail may have succeeded.
	UnlessDone bool
}

// The reasons for a dead letter. Package runtime exports and explains them.
const (
	ReasonInvalid       driver.Reason = "invalid"
	ReasonConflict      driver.Reason = "conflict"
	ReasonInDoubt       driver.Reason = "in_doubt"
	ReasonExhausted     driver.Reason = "exhausted"
	ReasonPermanent     driver.Reason = "permanent"
	ReasonUndeliverable driver.Reason = "undeliverable"
)

func deadLetter(reason driver.Reason, cause error) Decision {
	return Decision{Action: DeadLetter, Reason: reason, Cause: cause}
}

func deadLetterUnlessDone(reason driver.Reason, cause error) Decision {
	return Decision{Action: DeadLetter, Reason: reason, Cause: cause, UnlessDone: true}
}

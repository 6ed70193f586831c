package protocol

import (
	"errors"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/internal/backoff"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/wire"
)

// OnDecodeError decides a message whose body could not be decoded.
// It covers the first two rows of the table "When a message arrives".
func (p Policy) OnDecodeError(d Delivery, err error) Decision {
	unknownTag := errors.Is(err, wire.ErrUnknownTag)
	switch {
	case unknownTag && p.IgnoreUnknownTags:
		return Decision{Action: Ignore, Cause: err}

	case unknownTag || errors.Is(err, wire.ErrUnknownValue):
		// During a deploy, a newer replica may know the tag or the enum value.
		return p.retryOrDeadLetter(d, err)

	default:
		return deadLetter(ReasonInvalid, err)
	}
}

// A KeyState is what is known about the idempotency key of a decoded message.
type KeyState struct {
	// Claim is the key's claim in the store. Its zero value says that the key is unclaimed.
	Claim driver.Claim
	// Conflict is not nil if the claim was made for other must_match values than the message has.
	Conflict error
	// OwnClaim says that the claim has the token of this delivery.
	OwnClaim bool
	// LockedByAnother says that another delivery of this process is working on the key.
	LockedByAnother bool
	// LostBid says that this delivery has just tried to claim the key, and another process was first. If that
	// process's transaction is still open, no lookup shows its claim.
	LostBid bool
	// Waits is how often this delivery has been told to WaitForClaim.
	Waits int
}

// claimBackoff gives the time between two lookups of a key that another process is working on.
var claimBackoff = backoff.Policy{Initial: 10 * time.Millisecond, Factor: 2, Max: time.Second}

var errUnknownOutcome = errors.New("an earlier run ended without saying whether the effect happened")

// OnArrival decides a decoded message by the state of its key.
// It covers the other rows of the table "When a message arrives". The first case that fits decides.
func (p Policy) OnArrival(d Delivery, key KeyState) Decision {
	running := key.Claim.State == driver.Running
	leaseIsLive := running && key.Claim.Lease > 0

	switch {
	case key.Conflict != nil:
		return deadLetter(ReasonConflict, key.Conflict)

	case key.Claim.State == driver.Done:
		return Decision{Action: AckDuplicate}

	case running && key.OwnClaim:
		// A request for the claim seemed to fail and was released, but reached the store after that release.
		return Decision{Action: ReleaseOwnClaim}

	case key.LockedByAnother:
		return Decision{Action: WaitForKeyLock}

	case leaseIsLive && d.Message.FreeHandBack:
		// The broker does not count a hand-back, so the message can wait there.
		return Decision{Action: HandBack, Delay: min(key.Claim.Lease, claimBackoff.Max)}

	case leaseIsLive || key.LostBid:
		return Decision{Action: WaitForClaim, Delay: claimBackoff.Delay(key.Waits + 1)}

	case running && p.HoldInDoubt:
		// The lease has expired, so the process that held it may have died before or after the effect.
		return deadLetter(ReasonInDoubt, errUnknownOutcome)

	case p.isPastLastAttempt(d):
		return deadLetter(ReasonExhausted, noAttemptLeft(d))

	default:
		return Decision{Action: RunHandler}
	}
}

// MayAssumeNewKey reports whether the runtime may try to claim a key without reading it first. Most keys are
// new, and this saves a query.
//
// It may not if a crash can have left a claim, or if [Policy.OnArrival] would not run the handler for a new key.
// So every other decision of OnArrival is made with the real claim, and a new case there needs no change here.
func (p Policy) MayAssumeNewKey(d Delivery) bool {
	return d.History.Mode() == RunNormal && p.OnArrival(d, KeyState{}).Action == RunHandler
}

func (p Policy) isPastLastAttempt(d Delivery) bool { return d.History.failures > p.MaxRetries }

// noAttemptLeft returns the error for the dead letter of a message that arrives past its last attempt.
func noAttemptLeft(d Delivery) error {
	err := errors.New("the last attempt recorded no result, as when its process crashes")
	if d.History.blamed {
		err = fmt.Errorf("%w; it ran alone, so this message is the likely cause", err)
	}
	if d.Message.LastError != "" {
		err = fmt.Errorf("%w; the last error was: %s", err, d.Message.LastError)
	}
	return err
}

// AttemptsMade returns the number of attempts that a message's dead letter records.
func (p Policy) AttemptsMade(d Delivery) int {
	if p.isPastLastAttempt(d) && (d.Message.Dead || d.HasAttemptLog) {
		return d.History.failures // The handler has not run, so the present delivery is not an attempt.
	}
	return d.History.Attempt()
}

// AttemptForHandler returns the attempt number that the handler sees. TakesOver says that the handler takes
// over the expired claim of an earlier run.
func AttemptForHandler(d Delivery, takesOver bool) int {
	if takesOver && d.Message.Attempt > 1 {
		// A crash costs no attempt, but the handler may want to know that the effect can have happened.
		return max(d.History.Attempt(), 2)
	}
	return d.History.Attempt()
}

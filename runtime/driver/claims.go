package driver

import (
	"context"
	"errors"
	"time"
)

// Claims is the part of a [Store] that records which keys are being handled and which are done.
//
// For a transactional handler, the runtime calls Complete and runs the handler as its work. For an external
// handler it calls Acquire, then Renew while the handler runs, and at the end Complete or Release.
type Claims interface {
	// Lookup returns the claim on a key. If there is none, the returned State is [Unclaimed].
	Lookup(ctx context.Context, scope, key string) (Claim, error)

	// Acquire reports whether the bid won. If it did, the key is now [Running] under b.Token.
	Acquire(ctx context.Context, b Bid) (bool, error)

	// Renew reports whether b.Token still holds the claim. If it does, the lease now ends b.Lease from now.
	Renew(ctx context.Context, b Bid) (bool, error)

	// Release deletes the claim if it is [Running] under b.Token, and otherwise does nothing.
	Release(ctx context.Context, b Bid) error

	// Complete reports whether the bid won. If it did, the key is now [Done].
	//
	// If work is not nil, its writes must commit together with the claim or not at all. Complete must call work
	// at most once, unless it has stopped work at a statement that needs another kind of transaction. It must not
	// call work for a bid that it knows to have lost. Once it has called work, Complete must ignore the end of
	// ctx.
	//
	// An error from work must be returned unchanged, except that it is marked [ErrUnavailable] if an outage ended
	// the transaction. After any other error that follows a call of work, the runtime assumes that the outcome
	// is unknown, unless the error wraps [ErrRolledBack] or [ErrStale].
	Complete(ctx context.Context, b Bid, r Route, work func(Tx) error) (bool, error)

	// Sweep deletes a small number of a queue's claims that have been [Done] for longer than keep. It returns how
	// many it deleted. It must keep the claim of a key whose dead letter is open, or was redriven within keep.
	//
	// A store that is a [DelayKeeper], or that has inboxes, must count keep back from the send of the oldest message of
	// the queue that it holds, in any outbox too, since that may be a duplicate. A [PauseKeeper] should delete no claim
	// of a paused queue. Both should go on keeping those claims while such messages are on their way through a broker.
	Sweep(ctx context.Context, scope, queue string, keep time.Duration) (int, error)
}

// ErrRolledBack says that the database ended a transaction, and that none of its writes were committed.
var ErrRolledBack = errors.New("the database ended the transaction")

// ErrUndone says that [Claims.Complete] stopped work in order to call it again in another kind of transaction, and
// was then unable to. Nothing was committed, and the runtime ignores what work returned.
var ErrUndone = errors.New("the work was undone, and has not run again")

// A State says how far the handling of a key has come.
type State int

const (
	// Unclaimed means that the store has no claim on the key.
	Unclaimed State = iota
	// Running means that a handler has claimed the key, and that its result is not recorded. A claim stays
	// Running after its lease has expired.
	Running
	// Done means that the key's effect is recorded. No bid wins against it.
	Done
)

// A Claim is the stored state of a key.
type Claim struct {
	State State
	// Token is the [Bid.Token] of the bid that made the claim.
	Token string
	// Lease is the time that is left of the lease. It is zero or negative once the lease has expired.
	Lease time.Duration
	// Fingerprint is the [Bid.Fingerprint] of the bid that made the claim.
	Fingerprint string
}

// A Bid is a request to claim a key. It wins if the store grants the claim, and otherwise loses. Unless Replaces is
// set, a bid wins only if the key is unclaimed.
type Bid struct {
	// Scope and Key identify the claim.
	Scope, Key string
	// Queue and MessageID identify the message that asks for the claim.
	Queue, MessageID string
	// Fingerprint stands for the message's must_match values. The store only keeps it.
	Fingerprint string
	// Token is a random text that identifies the holder, so that nobody else can renew or release its claim.
	Token string
	// Lease is how long a [Running] claim lasts unless it is renewed.
	Lease time.Duration
	// Replaces takes over an existing claim. If it is a token, the bid wins only against an expired claim with
	// that token. If it is [AnyToken], the bid wins unless the key is [Done].
	Replaces string
	// NoWait allows [Claims.Complete] to lose at once if another transaction is working on the key. Without
	// NoWait, Complete must wait for the outcome of that transaction. A store may ignore NoWait.
	NoWait bool
	// Entity and Version are empty unless the queue has newest_wins, and the store is a [MarkKeeper].
	// Both are ASCII, of at most 200 and 64 bytes. Versions are compared byte for byte.
	Entity, Version string
}

// AnyToken is the value of [Bid.Replaces] that takes over a claim whoever holds it.
const AnyToken = "*"

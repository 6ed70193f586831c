package driver

import (
	"context"
	"errors"
	"time"
)

// A Store is the database in which effects are recorded. It measures all times on its own clock,
// and compares scopes and keys byte for byte.
type Store interface {
	Claims
	DeadLetters
	Limits
	Outbox
}

// Claims records which keys are being worked on, and which are done.
type Claims interface {
	// Lookup returns the claim on a key. Its State is Unclaimed if there is none.
	Lookup(ctx context.Context, scope, key string) (Claim, error)
	// Acquire makes the key Running under b.Token, and reports whether the bid won.
	Acquire(ctx context.Context, b Bid) (bool, error)
	// Renew lets the lease end b.Lease from now, and reports whether b.Token still holds the claim.
	Renew(ctx context.Context, b Bid) (bool, error)
	// Release deletes the claim if it is Running under b.Token.
	Release(ctx context.Context, b Bid) error
	// Complete makes the key Done and reports whether the bid won. If work is not nil, what it
	// does commits together with the claim or not at all. It is called at most once, unless the store
	// has stopped it at a statement that needs another kind of transaction. It is not called for a
	// bid that is known to have lost.
	//
	// Once work has been called, ctx no longer matters. An error from work is returned as it is,
	// or marked [ErrUnavailable] if an outage ended the transaction. Any other error after that
	// leaves the outcome unknown, unless it wraps ErrRolledBack.
	Complete(ctx context.Context, b Bid, r Route, work func(Tx) error) (bool, error)
	// Sweep deletes a small number of a queue's claims that have been Done for longer than keep,
	// and returns how many. It spares keys whose dead letter is open, or was redriven within keep.
	Sweep(ctx context.Context, scope, queue string, keep time.Duration) (int, error)
}

// ErrRolledBack says that the database ended a transaction, and that nothing of it was committed.
var ErrRolledBack = errors.New("the database ended the transaction")

// ErrUndone says that [Claims.Complete] has stopped work in order to call it again, and then could not.
// Nothing was committed, and what work returned does not count.
var ErrUndone = errors.New("the work was undone, and has not run again")

// A State is how far the work on a key has come.
type State int

// The states.
const (
	Unclaimed State = iota
	Running
	Done
)

// A Claim is the stored state of a key.
type Claim struct {
	State       State
	Token       string
	Lease       time.Duration // what is left of it; not above zero once it has expired
	Fingerprint string
}

// A Bid is an attempt to claim a key. It wins if the key is unclaimed, but see Replaces.
type Bid struct {
	Scope, Key       string
	Queue, MessageID string
	Fingerprint      string
	Token            string
	Lease            time.Duration
	// Replaces, if it is a token, makes the bid win only against an expired claim with that token.
	// If it is AnyToken, the bid wins unless the key is Done.
	Replaces string
	// NoWait lets [Claims.Complete] lose at once if another transaction is working on the key, where
	// it would otherwise wait for that one's outcome. A store may ignore it.
	NoWait bool
}

// AnyToken is a value for [Bid.Replaces].
const AnyToken = "*"

// DeadLetters keeps the messages that need a person.
type DeadLetters interface {
	// Bury stores d with its alert due, unless an open dead letter has the same scope, queue,
	// message id and body. It sets the ID and FailedAt itself, and keeps from for a redrive.
	Bury(ctx context.Context, d DeadLetter, from Origin) error
	// NextAlert returns a dead letter whose alert is due, or nil, and puts that alert off by lease.
	NextAlert(ctx context.Context, scope, queue string, lease time.Duration) (*DeadLetter, error)
	// Alerted records that a dead letter needs no further alert.
	Alerted(ctx context.Context, id string) error
}

// A DeadLetter is a message that was given up on.
type DeadLetter struct {
	ID           string
	Scope, Queue string
	MessageID    string
	Key          string // empty if the body gave none
	Body         []byte // byte for byte
	Attempts     int
	Reason       Reason
	LastError    string
	SentAt       time.Time
	FailedAt     time.Time
}

// An Origin is the way back to a dead letter's consumer.
type Origin struct {
	Queue    Queue
	Route    Route
	External bool // whether the handler's effect is in another system
}

// A Reason says why a message became a dead letter.
type Reason string

// Limits counts handlers across all processes that share the store.
type Limits interface {
	// TakeSlot leases one of a queue's slots to s.Token, and reports whether one was free.
	TakeSlot(ctx context.Context, s Slot) (bool, error)
	// KeepSlot lets the lease end s.Lease from now, and reports whether s.Token still has the slot.
	// A lease of zero frees it.
	KeepSlot(ctx context.Context, s Slot) (bool, error)
	// TakeTurn returns the time until the queue's next turn, where turns are an interval apart.
	// If that time is short, the turn is the caller's.
	TakeTurn(ctx context.Context, scope, queue string, interval time.Duration) (wait time.Duration, taken bool, err error)
}

// A Slot is the right to run one handler of a queue that has a max_concurrency.
type Slot struct {
	Scope, Queue string
	Of           int // the max_concurrency
	Token        string
	Lease        time.Duration
}

// Outbox lets messages be sent inside the store's transactions.
type Outbox interface {
	// SendIn is [Sender.Send] inside tx, a transaction of the application's own.
	SendIn(ctx context.Context, tx any, r Route, q Queue, batch []Outgoing) error
	// Outbox subscribes to the messages of a scope that wait to be relayed.
	Outbox(ctx context.Context, scope string, lease time.Duration) (Subscription, error)
}

// A Route says where the messages of a transaction go.
type Route struct {
	Scope string
	Relay bool // to the scope's outbox, and not to the store's own queue
	NoIDs bool // whether the broker is [Anonymous]
	// Broker is the id of an [Identified] broker to which messages are relayed, or else empty.
	Broker string
}

// Check returns an error if a message for q cannot take the route.
func (r Route) Check(q Queue) error {
	if r.Relay && r.NoIDs && q.KeyedByID {
		return errors.New("the queue has the key $id, and this broker would give each relayed copy a new id; key it by its fields, or send it outside the transaction")
	}
	return nil
}

// A SingleWriter is a store whose open transaction keeps out every other write.
type SingleWriter interface {
	SingleWriter()
}

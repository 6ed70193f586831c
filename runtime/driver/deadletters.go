package driver

import (
	"context"
	"time"
)

// DeadLetters is the part of a [Store] that keeps the messages that need a person's attention.
//
// A dead letter is open until a person redrives or discards it. Its alert is the call of Config.OnDeadLetter that
// announces it.
type DeadLetters interface {
	// Bury stores d as an open dead letter whose alert is due. It must do nothing if an open dead letter has the
	// same scope, queue, message id and body. It must set the ID and FailedAt itself, and keep from for a redrive.
	Bury(ctx context.Context, d DeadLetter, from Origin) error

	// NextAlert returns a dead letter whose alert is due, or nil if there is none. It must postpone that alert
	// by lease, so that other processes skip it, and so that it is due again if the caller dies.
	NextAlert(ctx context.Context, scope, queue string, lease time.Duration) (*DeadLetter, error)

	// Alerted records that a dead letter needs no further alert.
	Alerted(ctx context.Context, id string) error
}

// An AlertFinder is a [Store] that can look for due alerts in many queues at once. With any other store, an idle
// process calls [DeadLetters.NextAlert] for each of its queues, twice in each lease.
type AlertFinder interface {
	// FindAlerts must return each of the queues for which NextAlert would return a dead letter, and should return
	// no other. It must not postpone an alert.
	FindAlerts(ctx context.Context, scope string, queues []string) ([]string, error)
}

// A DeadLetter is a message that the runtime gave up on.
type DeadLetter struct {
	// ID identifies the dead letter in its store.
	ID           string
	Scope, Queue string
	MessageID    string
	// Key is the message's key. It is empty if none could be read from the body.
	Key string
	// Body is the message's body, byte for byte.
	Body []byte
	// Header is the message's header. A store that is no [HeaderKeeper] drops it.
	Header    map[string]string
	Attempts  int
	Reason    Reason
	LastError string
	// SentAt is when the message was sent.
	SentAt time.Time
	// FailedAt is when the dead letter was stored.
	FailedAt time.Time
}

// An Origin says where a dead letter came from. It holds what a redrive needs to send the message back to its
// consumer.
type Origin struct {
	Queue Queue
	Route Route
	// External is true if the handler's effect is in another system, and false if it is transactional.
	External bool
	// Cause, if set, names the tally that counts the letter. Only a [Tallier] is given one, of at most 64 bytes.
	Cause string
}

// A Reason says why a message became a dead letter. Package runtime declares the values.
type Reason string

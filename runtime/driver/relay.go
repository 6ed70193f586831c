package driver

import (
	"context"
	"time"
)

// An Identified is a [Broker] that has an id for the place where it sends messages. With that id, services with
// different brokers can share a store and a scope, and each relays only its own messages from the outbox.
type Identified interface {
	// BrokerID returns the id, or "" if it is not known. The id must be the same in every process that reaches
	// the same queues, also after a restart, and must contain no secret. BrokerID must make no request.
	BrokerID() string
}

// A Checker is a [Broker] that can tell in advance that it will never accept a message. The runtime asks it before
// a message enters the outbox, so that the sender gets the error.
type Checker interface {
	// Check must return an error that is marked [ErrRejected] if Send would return one. It must make no request.
	// It must ignore the delay of a message, because a delayed message waits in the outbox.
	Check(q Queue, batch []Outgoing) error
}

// A SharedOutbox is a [Store] whose outbox can hold the messages of several brokers in one scope.
type SharedOutbox interface {
	// OutboxFor is like [Outbox.Outbox], but delivers only the messages that were sent for r.Broker or without a
	// broker's id.
	OutboxFor(ctx context.Context, r Route, lease time.Duration) (Subscription, error)

	// Stranded counts the messages that no relay seems to be reading: those in r.Scope that are for a broker
	// other than r.Broker, and have been due for longer than age.
	Stranded(ctx context.Context, r Route, age time.Duration) (int, error)

	// QueuesToAlert returns the queues that have a dead letter with the given reason whose alert is due.
	QueuesToAlert(ctx context.Context, scope string, reason Reason) ([]string, error)
}

package driver

import (
	"context"
	"time"
)

// An Identified is a broker that can tell its destination from any other. Services with different
// brokers can then share a store and a scope, and each relays only its own messages.
type Identified interface {
	// BrokerID returns a text without secrets that is the same in each process that reaches the
	// same queues, also after a restart. It makes no request. It is empty if that is not known.
	BrokerID() string
}

// A Checker is a broker that knows some messages that it will never accept. The runtime asks it
// before such a message enters the outbox, so that the sender gets the error.
type Checker interface {
	// Check returns an error that is marked [ErrRejected] if Send would. It makes no request.
	// The delay of a message does not matter, as the outbox waits for that.
	Check(q Queue, batch []Outgoing) error
}

// A SharedOutbox is a store whose outbox can hold the messages of several brokers in one scope.
type SharedOutbox interface {
	// OutboxFor is [Outbox.Outbox] for the messages that were sent with r.Broker, or with none.
	OutboxFor(ctx context.Context, r Route, lease time.Duration) (Subscription, error)
	// Stranded counts the messages of r.Scope that are for another broker than r.Broker, and have
	// been due for longer than age.
	Stranded(ctx context.Context, r Route, age time.Duration) (int, error)
	// QueuesToAlert returns the queues that have a dead letter with the given reason and an alert
	// that is due.
	QueuesToAlert(ctx context.Context, scope string, reason Reason) ([]string, error)
}

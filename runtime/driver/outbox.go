package driver

import (
	"context"
	"errors"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/noheaders"
)

// Outbox is the part of a [Store] that lets messages be sent inside the store's transactions. If the broker is
// another system, the store keeps each committed message until the runtime has relayed it to the broker.
type Outbox interface {
	// SendIn is like [Sender.Send], but sends inside tx, a transaction that the application began itself.
	SendIn(ctx context.Context, tx any, r Route, q Queue, batch []Outgoing) error

	// Outbox subscribes to the messages of a scope that are waiting to be relayed.
	Outbox(ctx context.Context, scope string, lease time.Duration) (Subscription, error)
}

// A Route says where a store must put the messages that are sent in a transaction.
type Route struct {
	Scope string
	// Relay is true if the messages go to the scope's outbox, and false if they go to the store's own queue.
	Relay bool
	// NoIDs is true if the broker is [Anonymous].
	NoIDs bool
	// Broker is the id of the [Identified] broker to which the messages are relayed. Otherwise it is empty.
	Broker string
	// DropsHeaders is true if the messages are relayed to a broker that is no [HeaderKeeper].
	DropsHeaders bool
}

// Check returns an error if a message for q cannot take the route. A store must call it before it accepts a send
// in a transaction.
func (r Route) Check(q Queue) error {
	if r.Relay && r.NoIDs && q.KeyedByID {
		return errors.New("the queue has the key $id, and this broker would give each relayed copy a new id; " +
			"key it by its fields, or send it outside the transaction")
	}
	return nil
}

// CheckHeaders returns an error if the route would drop a header that a message needs. A store that is a
// [HeaderKeeper] must call it before it accepts a send in a transaction.
func (r Route) CheckHeaders(batch []Outgoing) error {
	if !r.DropsHeaders {
		return nil
	}
	for _, m := range batch {
		if m.OrderKey != "" {
			return noheaders.ErrOrder
		}
		if m.NeedsHeader {
			return noheaders.ErrHeader
		}
	}
	return nil
}

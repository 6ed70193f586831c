package driver

import (
	"context"
	"time"
)

// OrderHeader is the name of the header that holds a message's order key and its number. The sender's store
// writes it, the consumer's store reads it, and a broker only carries it.
const OrderHeader = "qgen-order"

// An Orderer is a [Store] that can keep the messages of a queue in order. The setting order_by needs it.
type Orderer interface {
	// Inbox prepares to consume an ordered queue. The route says whether the queue's messages come through
	// another broker. If Inbox returns an error, the consumer does not start.
	Inbox(ctx context.Context, r Route, c Consumer, o Order) (Inbox, error)
}

// An Order holds the settings of an ordered queue.
type Order struct {
	// KeyOf returns the order key of a body that came without one, as from a sender that is not qgen. It
	// returns "" if the body has none that can be read. Such a message is in no order.
	KeyOf func(body []byte) string
	// ContinueAfterDeadLetter is true if a dead letter does not block its order key.
	ContinueAfterDeadLetter bool
}

// An Inbox holds the messages of an ordered queue in the consumer's store.
//
// As a [Subscription], it delivers only the first message of each order key. An [Ack] of that message makes the
// next one due, unless the message has been fetched again since. After a [Retry] or a [HandBack] it stays first.
type Inbox interface {
	Subscription

	// Arrivals returns the subscription whose messages the runtime must pass to Admit, if the store is its own
	// broker. Otherwise it returns nil, and the runtime subscribes to the broker.
	Arrivals() Subscription

	// Admit stores messages, each in its place and with its id, header and attempts. The runtime acks them once
	// it has returned nil. It must keep a message that it has seen before: only a claim can tell a duplicate.
	Admit(ctx context.Context, msgs []*Message) error

	// Bury is like [DeadLetters.Bury], for a message that the inbox has delivered. In the same transaction it
	// must remove the message, and either block its order key or make the next message due. If the message
	// has been fetched again since, it must do nothing and return false.
	Bury(ctx context.Context, msg *Message, d DeadLetter, from Origin) (stored bool, err error)

	// Repair makes the next message due for order keys that nothing holds back any more, as when a program that
	// knows no order has acked the first. The runtime calls it every few seconds, and each call may check only
	// some of the keys. It makes one call at a time.
	Repair(ctx context.Context) error

	// NewGaps returns some of the gaps that have lasted longer than age. It must return each gap only once,
	// among all processes.
	NewGaps(ctx context.Context, age time.Duration) ([]Gap, error)
}

// A Gap is a message that has not arrived, while later ones with its order key have.
type Gap struct {
	OrderKey string
	// Number is the missing message's number. Each sender's store counts the messages of an order key from 1.
	Number int64
}

package driver

import (
	"context"
	"time"
)

// A Subscription delivers the messages of one queue to one consumer.
//
// It must never drop a message because of the number of its attempts: the runtime decides when a message becomes
// a dead letter. A broker that moves such a message to a dead letter queue of its own must deliver it from there,
// with [Message.Dead] set.
type Subscription interface {
	// Fetch waits until a message is available. It leases and returns between one and limit messages, and must
	// not wait to fill the batch. If ctx ends first, Fetch must return the messages that it has already leased,
	// or an error if there are none. When a queue pauses, the runtime calls Fetch with a ctx that has ended, until
	// it returns no message, to get those that the subscription has leased in advance.
	Fetch(ctx context.Context, limit int) ([]*Message, error)

	// Extend restarts the lease of each message, so that it stays hidden for another [Consumer.Lease].
	Extend(ctx context.Context, msgs []*Message) error

	// Settle ends deliveries. If it returns an error, the runtime calls it again with all of the settlements or
	// with some of them. Settle must therefore not fail for a delivery that was settled before, or that the
	// broker has forgotten.
	Settle(ctx context.Context, settlements []Settlement) error

	// Close frees the resources that Subscribe acquired.
	Close() error
}

// A Poller is a [Subscription] that can check for messages without waiting. A Cloudflare Worker can relay an
// outbox only if its subscription is a Poller.
type Poller interface {
	// Poll is like Fetch, but returns no messages and no error if none is available.
	Poll(ctx context.Context, limit int) ([]*Message, error)
}

// A Message is one delivery of a message.
//
// An [Anonymous] broker may implement [HandBack] by sending the body again as a new message, unless the queue is
// keyed by id.
type Message struct {
	// Queue is the queue that the message was sent to. Only the subscription of an [Outbox] must set it.
	Queue Queue
	// ID must be the same for each delivery of a message, and must differ from the id of every other message.
	ID string
	// Body is [Outgoing.Body], byte for byte.
	Body []byte
	// Header is [Outgoing.Header], unless the broker dropped it.
	Header map[string]string
	// Attempt is the broker's count of deliveries. It is 1 for the first delivery.
	Attempt int
	// Timestamp is when the broker accepted this copy of the message, before any delay. A relay, a redrive and
	// a copy that replaces a hand-back can each start it again.
	Timestamp time.Time
	// LastError is the [Settlement.Error] of the previous attempt, if the broker keeps it.
	LastError string
	// Dead is true if the message comes from the broker's own dead letter queue.
	Dead bool
	// FreeHandBack is true if [HandBack] does not raise Attempt. If it is false, the runtime keeps a message that
	// has to wait and does not hand it back, unless too many messages are waiting. If it is true, a snoozed
	// message waits with the broker, which must then keep it however often it is handed back.
	FreeHandBack bool
	// Receipt is for the adapter, which may keep in it whatever Extend and Settle need. The runtime ignores it.
	Receipt any
}

// An Action is a way to end a delivery.
type Action int

const (
	// Ack removes the message from its queue.
	Ack Action = iota + 1
	// Retry reports a failed attempt. The broker must deliver the message again after the delay, as the next
	// attempt.
	Retry
	// HandBack returns a message that has not failed to its queue, for example at a shutdown. The broker must
	// deliver the message again after the delay, as the same attempt if it can.
	HandBack
)

// A Settlement ends one delivery.
type Settlement struct {
	// Message is the delivery, as Fetch or Poll returned it.
	Message *Message
	Action  Action
	// Delay is how long the message must stay hidden after a [Retry] or a [HandBack].
	Delay time.Duration
	// Error says why the message is retried. The caller guarantees that it is short, valid UTF-8 without NUL.
	Error string
}

// Package driver declares what an adapter implements. Adapters move bytes and rows; every decision
// of the delivery protocol is made in package runtime. Package drivertest holds an adapter to the
// contracts stated here.
//
// The interfaces will get no new methods. New needs arrive as new fields, whose zero value keeps
// the old meaning, or as optional interfaces. All methods must be safe for concurrent use.
package driver

import (
	"context"
	"time"
)

// Limits that hold on every broker. They are those of Cloudflare Queues, the strictest.
const (
	MaxDelay      = 24 * time.Hour
	MaxBatchCount = 100
	MaxBatchBytes = 256_000 // unless the batch is a single message
)

// A Queue describes a queue of the spec.
type Queue struct {
	Name      string        // as in the spec; an adapter may map it to another
	Retention time.Duration // for a broker that expires messages
	KeyedByID bool          // whether keys are made of message ids
}

// An Outgoing is a message to send.
type Outgoing struct {
	ID    string // set for a relayed message, which keeps its id; otherwise the broker makes one
	Body  []byte // to be delivered byte for byte
	Delay time.Duration
	// Header is the context of a trace, with names in lower case. A broker that has no room for it
	// beside the body drops it.
	Header map[string]string
}

// A Sender accepts messages.
type Sender interface {
	// Send returns nil once every message is durable or, in a transaction, will be on commit.
	// After an error, any of them may still arrive. The batch is within the limits above.
	Send(ctx context.Context, q Queue, batch []Outgoing) error
}

// A Broker carries messages from senders to consumers, at least once and in any order.
type Broker interface {
	Sender
	// Subscribe prepares to consume a queue. An error means that the consumer cannot start.
	Subscribe(ctx context.Context, c Consumer) (Subscription, error)
}

// An Anonymous is a broker that cannot carry [Outgoing.ID]. A queue that is keyed by id cannot be
// relayed to it.
type Anonymous interface {
	Anonymous()
}

// A Consumer describes the reader of a queue.
type Consumer struct {
	Queue Queue
	Lease time.Duration // how long a fetched message stays hidden, unless it is extended
	// Hold is how long a batch can be in the works. A broker that cannot extend a lease adds it.
	Hold time.Duration

	// For a broker that has such settings of its own.
	BatchSize, MaxRetries int
	RetryDelay            time.Duration
	DeadLetterQueue       string
	// RetryWindow is the sum of the longest delays between a message's attempts. A broker that
	// expires messages must keep them for longer.
	RetryWindow time.Duration
}

// A Subscription is one consumer's view of a queue. It must never drop a message for the number of
// its attempts, though it may deliver it as Dead: the runtime makes the dead letter.
type Subscription interface {
	// Fetch waits for messages and returns between one and limit of them, without waiting to fill
	// the batch. If ctx ends first, it returns what it has leased, or else an error.
	Fetch(ctx context.Context, limit int) ([]*Message, error)
	// Extend starts the leases of messages again.
	Extend(ctx context.Context, msgs []*Message) error
	// Settle ends deliveries. After an error it is called again, with all of them or with some.
	// A delivery that the broker has forgotten, or that was settled before, is therefore no error.
	Settle(ctx context.Context, settlements []Settlement) error
	// Close frees what Subscribe took.
	Close() error
}

// A Poller is a subscription that can look for messages without waiting. An outbox must be one to
// be relayed from a Worker.
type Poller interface {
	// Poll is Fetch, but may return nothing.
	Poll(ctx context.Context, limit int) ([]*Message, error)
}

// A Message is one delivery of a message. An [Anonymous] broker may send one that is handed back
// again as a new message, unless its queue is keyed by id.
type Message struct {
	Queue     Queue  // needed only from an outbox
	ID        string // the same for each delivery, and never that of another message
	Body      []byte
	Header    map[string]string // see [Outgoing.Header]
	Attempt   int               // 1 for the first delivery
	Timestamp time.Time         // when it was sent
	LastError string            // of the attempt before, if the broker keeps it
	Dead      bool              // whether it comes from the broker's own dead letter queue
	// FreeHandBack says that the broker does not count a delivery that is handed back. Otherwise the
	// runtime holds on to a message that has to wait, unless too many do.
	FreeHandBack bool
	Receipt      any // the adapter's own
}

// An Action is a way to end a delivery.
type Action int

// The actions.
const (
	Ack      Action = iota + 1 // remove the message
	Retry                      // deliver it after the delay, as the next attempt
	HandBack                   // deliver it after the delay, as the same attempt if the broker can
)

// A Settlement ends one delivery.
type Settlement struct {
	Message *Message
	Action  Action
	Delay   time.Duration
	Error   string // why it is retried: short, valid UTF-8, without NUL
}

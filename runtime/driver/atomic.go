package driver

import "context"

// A Batch is messages for one queue. Unlike the argument of [Sender.Send], it may have any size.
type Batch struct {
	Queue    Queue
	Messages []Outgoing
}

// An AtomicSender is a [Sender] that writes to a store: a store that is its own broker, or a handler's [Tx].
// The runtime uses it to publish to a topic, and to send to an ordered queue.
type AtomicSender interface {
	// SendAll must send all of the messages or none. Messages with the same queue and [Outgoing.OrderKey] get
	// their places in the order in which their sends commit, and within a batch in the batch's order.
	//
	// The caller guarantees that the batches are for different queues, and that either each message of a
	// batch has an order key and no delay, or none has an order key.
	SendAll(ctx context.Context, batches []Batch) error
}

// An AtomicOutbox is a [Store] that does for an [Outbox] what an [AtomicSender] does for a [Sender].
type AtomicOutbox interface {
	// SendAllIn is like [AtomicSender.SendAll], but takes the given route, and sends inside tx, as
	// [Outbox.SendIn] does. If tx is nil, the store uses a transaction of its own.
	//
	// On a route with [Route.Relay], the store must give each message with an order key an [OrderHeader].
	SendAllIn(ctx context.Context, tx any, r Route, batches []Batch) error
}

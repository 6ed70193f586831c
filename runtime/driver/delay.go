package driver

import (
	"context"
	"time"
)

// MaxLongDelay is the longest delay of a send to a [DelayKeeper]. It is a year, even if that has a leap day.
const MaxLongDelay = 366 * 24 * time.Hour

// A DelayKeeper is a [Store], a [Sender] or a [Tx] that takes delays of up to [MaxLongDelay], and [Outgoing.At]. The
// runtime gives neither to any other adapter. A Tx of such a store is a DelayKeeper too.
//
// It must compare At with its own clock. If At has passed, the message has no delay. If At is more than MaxLongDelay
// ahead, it should refuse the send. A delayed message must not expire, whatever its queue's retention.
type DelayKeeper interface {
	// KeepsLongDelays only marks the type. It is never called.
	KeepsLongDelays()
}

// A DelayLimiter is a [Broker] that cannot hold each message for [MaxDelay], for example because a delay counts
// against the retention. A runtime.Config sends through its outbox what would have to wait longer.
type DelayLimiter interface {
	// DelayLimit returns the longest delay that is safe for a message to q. That is zero if the broker cannot delay
	// a message, or cannot find out now.
	DelayLimit(ctx context.Context, q Queue) time.Duration
}

// A Canceller is a [Sender] that can take back a delayed message: a store that is its own broker, or a handler's [Tx].
type Canceller interface {
	// Cancel removes each message of q that was sent with this [Outgoing.CancelKey] and with a delay, and has never
	// been fetched. It reports whether there was one. No fetch may return such a message afterwards, unless Cancel
	// is part of a transaction that rolls back. In a transaction it must also see that transaction's own sends.
	Cancel(ctx context.Context, q Queue, key string) (removed bool, err error)
}

// An OutboxCanceller is a [Store] that does for an [Outbox] what a [Canceller] does for a [Sender].
type OutboxCanceller interface {
	// CancelIn is like [Canceller.Cancel] for the messages that took the given route, and works inside tx, as
	// [Outbox.SendIn] does. If tx is nil, the store uses a transaction of its own.
	CancelIn(ctx context.Context, tx any, r Route, q Queue, key string) (removed bool, err error)
}

package driver

import (
	"context"
	"time"
)

// An Observer is told about each send and each delivery, so that it can record traces and metrics.
type Observer interface {
	// Send is called before a batch is sent, and may set the Header of its messages. The runtime sends the batch
	// with the returned context, and then calls end with the result.
	Send(ctx context.Context, q Queue, batch []Outgoing) (_ context.Context, end func(error))

	// Deliver is called before the runtime decides anything about msg, and must not change msg. The runtime runs
	// the handler with the returned context, and calls end before it settles the delivery with the broker.
	Deliver(ctx context.Context, q Queue, msg *Message) (_ context.Context, end func(Result))
}

// A TxObserver is an [Observer] that distinguishes a send in a handler's transaction, which can still be rolled
// back, from a send that is final.
type TxObserver interface {
	// SendInTx is called in place of [Observer.Send] for a send through a handler's [Tx]. The runtime calls
	// committed after end, unless the send failed or its transaction is known to have rolled back.
	SendInTx(ctx context.Context, q Queue, batch []Outgoing) (_ context.Context, end func(error), committed func())
}

// A Result describes how a delivery ended.
type Result struct {
	Outcome Outcome
	// Key is the message's key. It is empty if none could be read from the body.
	Key string
	// Err is the cause of a retry, a throttle, a dead letter or a drop. A snooze has none.
	Err error
	// Delay is the time until a message that was retried, snoozed, throttled or handed back is delivered again.
	Delay time.Duration
	// Reason is set for a dead letter.
	Reason Reason
	// Handled is true if the handler ran.
	Handled bool
	// HandlerTime is how long the handler ran.
	HandlerTime time.Duration
}

// An Outcome is what the runtime did with a delivery.
type Outcome string

const (
	// OutcomeDone means that the effect is recorded.
	OutcomeDone Outcome = "done"
	// OutcomeDuplicate means that the effect had been recorded before.
	OutcomeDuplicate Outcome = "duplicate"
	// OutcomeStale means that the message has had no effect, as a newer version was handled under newest_wins.
	OutcomeStale Outcome = "stale"
	// OutcomeRetry means that the attempt failed, and that there will be another.
	OutcomeRetry Outcome = "retry"
	// OutcomeSnoozed means that the handler has asked for the message again later, at no cost in attempts.
	OutcomeSnoozed Outcome = "snoozed"
	// OutcomeThrottled is like OutcomeSnoozed, and the handler has asked for the whole queue to pause.
	OutcomeThrottled Outcome = "throttled"
	// OutcomeDeadLetter means that a dead letter is stored.
	OutcomeDeadLetter Outcome = "dead_letter"
	// OutcomeDropped means that the message was discarded under on_permanent: drop or unknown_tag: ignore.
	OutcomeDropped Outcome = "dropped"
	// OutcomeHandedBack means that the message was returned to its queue, at a shutdown or to wait for another
	// delivery with the same key.
	OutcomeHandedBack Outcome = "handed_back"
)

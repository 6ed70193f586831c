package driver

import (
	"context"
	"time"
)

// An Observer sees each send and each delivery, for traces and metrics.
type Observer interface {
	// Send is called before a batch is sent, and may set the Header of its messages. The send runs
	// under the returned context, and end gets its result.
	Send(ctx context.Context, q Queue, batch []Outgoing) (_ context.Context, end func(error))
	// Deliver is called before anything is decided about msg, which it must not change. The handler
	// runs under the returned context. End is called before the broker hears of the result.
	Deliver(ctx context.Context, q Queue, msg *Message) (_ context.Context, end func(Result))
}

// A TxObserver is an observer that tells a send in a handler's transaction from one that is final.
type TxObserver interface {
	// SendInTx takes the place of [Observer.Send] for a send through a handler's [Tx]. Committed is
	// called after end, unless the send failed or its transaction is known to have rolled back.
	SendInTx(ctx context.Context, q Queue, batch []Outgoing) (_ context.Context, end func(error), committed func())
}

// A Result is how a delivery ended.
type Result struct {
	Outcome     Outcome
	Key         string        // empty if the body gave none
	Err         error         // the cause of a retry, a dead letter or a drop
	Delay       time.Duration // until a message comes back
	Reason      Reason        // of a dead letter
	Handled     bool          // whether the handler ran
	HandlerTime time.Duration
}

// An Outcome is what became of a delivery.
type Outcome string

// The outcomes.
const (
	OutcomeDone       Outcome = "done"        // the effect is recorded
	OutcomeDuplicate  Outcome = "duplicate"   // it had been recorded before
	OutcomeRetry      Outcome = "retry"       // the attempt failed, and there will be another
	OutcomeDeadLetter Outcome = "dead_letter" // a dead letter is stored
	OutcomeDropped    Outcome = "dropped"     // by on_permanent: drop, or unknown_tag: ignore
	OutcomeHandedBack Outcome = "handed_back" // to wait for a twin, or at shutdown
)

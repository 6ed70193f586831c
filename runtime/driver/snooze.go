package driver

import (
	"context"
	"time"
)

// A SnoozeKeeper is a [PauseKeeper] that has an inbox for each queue without order_by. A snoozed message waits there
// unless its broker sets [Message.FreeHandBack]. With any other store, such a snooze spends an attempt.
//
// The runtime reads an inbox only when a message is due, so the store must set [Pauses.InboxDue]. If CheckPauses
// returns an error, the runtime calls neither of these methods.
type SnoozeKeeper interface {
	PauseKeeper

	// KeepSnoozed stores messages in the inbox of a queue, each with its ID, Body, Header, Timestamp and LastError.
	// The first delivery of each must come after its delay, and must have its Attempt. No message may expire.
	//
	// The runtime acks the messages once it has returned nil. It must keep a message that it has seen before:
	// only a claim can tell a duplicate.
	KeepSnoozed(ctx context.Context, scope string, q Queue, batch []Snoozed) error

	// SubscribeToSnoozed returns the subscription to the inbox of a queue. It must make no request. Its messages
	// must have FreeHandBack set, and stay in the inbox after a [Retry] or a [HandBack].
	SubscribeToSnoozed(scope string, c Consumer) PollSubscription
}

// A Snoozed is a message that has to wait in an inbox.
type Snoozed struct {
	Message Message
	// Delay is at most [MaxDelay].
	Delay time.Duration
}

// A PollSubscription is a [Subscription] that is a [Poller] too.
type PollSubscription interface {
	Subscription
	Poller
}

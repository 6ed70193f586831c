package driver

import "context"

// An AttemptLog is a store that records how the deliveries of a message ended. A broker counts
// every delivery, also one that a crash or an outage cut short. With this log the runtime counts
// only those that the message itself is to blame for.
//
// A message that succeeds at its first delivery never reaches the log. If the store cannot keep
// one after all, each method returns [errors.ErrUnsupported], and the broker's count is used.
type AttemptLog interface {
	// Attempts returns what was last recorded for a message, or the zero value.
	Attempts(ctx context.Context, scope, queue, messageID string) (Attempts, error)
	// RecordAttempts replaces what is recorded for a message.
	RecordAttempts(ctx context.Context, scope, queue, messageID string, a Attempts) error
	// ForgetAttempts deletes the records of at most [MaxBatchCount] messages. Some may have none.
	ForgetAttempts(ctx context.Context, scope, queue string, messageIDs []string) error
}

// Attempts is the history of one message. Only the runtime interprets it.
type Attempts struct {
	Delivery      int  // the broker's count of deliveries when this was recorded
	Failures      int  // attempts that count against max_retries
	Interruptions int  // runs that a crash or an outage ended, and that do not count so far
	Running       bool // whether the handler was started, and its result is not recorded
	Alone         bool // whether no other handler was started beside it
}

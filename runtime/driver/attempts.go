package driver

import "context"

// An AttemptLog is a [Store] that records how the deliveries of a message ended. A broker counts every delivery,
// including one that a crash or an outage cut short. With this log, the runtime counts only the deliveries that
// failed because of the message itself.
//
// The runtime does not use the log for a message that succeeds at its first delivery.
//
// If the store finds that it cannot keep a log, for example because its tables are too old, every method must
// return [errors.ErrUnsupported]. The runtime then uses the broker's count.
type AttemptLog interface {
	// Attempts returns the last record of a message, or the zero value if there is none.
	Attempts(ctx context.Context, scope, queue, messageID string) (Attempts, error)

	// RecordAttempts stores the record of a message, and replaces any earlier record.
	RecordAttempts(ctx context.Context, scope, queue, messageID string, a Attempts) error

	// ForgetAttempts deletes the records of the given messages. The caller passes at most [MaxBatchCount] ids.
	// An id without a record is not an error.
	ForgetAttempts(ctx context.Context, scope, queue string, messageIDs []string) error
}

// Attempts is the record of one message's deliveries. A store only keeps it, and the runtime interprets it.
type Attempts struct {
	// Delivery is the broker's count of deliveries ([Message.Attempt]) when the record was written.
	Delivery int
	// Failures is the number of attempts that count against max_retries.
	Failures int
	// Interruptions is the number of runs that a crash or an outage ended, and that do not count so far.
	Interruptions int
	// Running is true if the handler was started and its result has not been recorded.
	Running bool
	// Alone is true if no other handler was started in the process while this one ran.
	Alone bool
}

// Package dlq names a broker's own dead letter queue, for the generator and the runtime alike.
package dlq

// Suffix is what the default name adds to the name of its queue.
const Suffix = "-dlq"

// DefaultName returns the name of a queue's dead letter queue if the spec sets no dead_letter_queue.
func DefaultName(queue string) string { return queue + Suffix }

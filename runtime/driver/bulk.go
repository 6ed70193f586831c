package driver

// These are the limits of a [BulkBroker].
const (
	// MaxBulkCount is the largest number of messages in a call of a subscription.
	MaxBulkCount = 1000
	// MaxBulkBytes is the largest total size of the bodies that one fetch returns, unless it returns only one.
	MaxBulkBytes = 4 << 20
)

// A BulkBroker is a [Broker] whose subscriptions take up to [MaxBulkCount] messages in a call of Fetch, Extend and
// Settle. Any other broker is asked for at most [MaxBatchCount], whatever the queue's max_batch_size is. Fetch must
// keep within [MaxBulkBytes] whenever [Consumer.BatchSize] is above MaxBatchCount.
type BulkBroker interface {
	// FetchesInBulk only marks the type. It is never called.
	FetchesInBulk()
}

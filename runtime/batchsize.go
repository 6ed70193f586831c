package runtime

import "github.com/qgen-go/qgen/runtime/driver"

// isBulk reports whether the subscriptions of a broker or a store take up to [driver.MaxBulkCount] messages in a call.
func isBulk(adapter any) bool {
	_, ok := adapter.(driver.BulkBroker)
	return ok
}

// readsInBulk reports whether each subscription that the consumer reads takes up to [driver.MaxBulkCount] messages
// in a call. An ordered queue reads only its inbox in the store. Any other reads the broker, and also the store's
// inbox for snoozed messages, if there is one.
func (c Consumer) readsInBulk(cfg Config) bool {
	if c.queue.Order != nil {
		return isBulk(cfg.Store)
	}
	_, hasInbox := cfg.Store.(driver.SnoozeKeeper)
	return isBulk(cfg.Broker) && (!hasInbox || isBulk(cfg.Store))
}

// batchSize returns the queue's max_batch_size, as far as a subscription allows it.
func (s Settings) batchSize(bulk bool) int {
	if bulk {
		return min(s.MaxBatchSize, driver.MaxBulkCount)
	}
	return min(s.MaxBatchSize, driver.MaxBatchCount)
}

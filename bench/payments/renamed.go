package payments

import (
	"time"

	"github.com/qgen-go/qgen/runtime"
)

// NewRenamedConsumer returns a consumer like that of the queue payments, for a queue with another name. It saves
// generating hundreds of queues that differ only in their names.
func NewRenamedConsumer(name string, h PaymentsHandler) runtime.Consumer {
	queue := *queuePayments
	queue.Name = name
	settings := runtime.Settings{
		MaxRetries:      5,
		Backoff:         runtime.Backoff{Initial: 10 * time.Millisecond, Factor: 2, Max: time.Hour},
		Timeout:         30 * time.Second,
		MaxBatchSize:    100,
		MaxBatchTimeout: 5 * time.Second,
	}
	return runtime.NewConsumer(&queue, settings, runtime.Transactional(messagePayment, h.HandlePayment))
}

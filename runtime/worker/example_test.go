package worker_test

import (
	"fmt"

	"github.com/qgen-go/qgen/runtime/worker"
)

// A wrangler file must give each queue that the Worker sends to a producer binding with this name.
func ExampleBinding() {
	fmt.Println(worker.Binding("order-events"))
	// Output: QUEUE_ORDER_EVENTS
}

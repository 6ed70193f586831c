package queuetest

import (
	"context"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A resultRecorder is a [driver.Observer] that records how each delivery ends.
type resultRecorder struct {
	now time.Duration // the time of the deliveries, on the test's clock

	mu      sync.Mutex
	results Results
}

func (*resultRecorder) Send(ctx context.Context, _ driver.Queue, _ []driver.Outgoing) (context.Context, func(error)) {
	return ctx, func(error) {}
}

func (r *resultRecorder) Deliver(
	ctx context.Context, q driver.Queue, msg *driver.Message,
) (context.Context, func(driver.Result)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	index := len(r.results)
	r.results = append(r.results, Result{Queue: q.Name, Attempt: msg.Attempt, At: r.now})
	return ctx, func(result driver.Result) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.results[index].Result = result
	}
}

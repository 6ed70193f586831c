// Package combine makes one call for the requests that several goroutines have at about the same time. It is for a
// Cloudflare Worker, where each call to the store is slow and counts against a limit.
package combine

import (
	"context"
	"sync"
	"time"
)

const (
	// maxWait is how long a call waits for the one before it, and meanwhile takes more requests.
	maxWait = 50 * time.Millisecond
	// callTimeout bounds one call. It is the time that D1 gives to a batch.
	callTimeout = 30 * time.Second
)

// A Caller combines requests of one kind. It never waits for a request that has not been made yet. It is safe for
// concurrent use.
type Caller[Request, Result any] struct {
	// Call makes one call for at least one request, and returns a result for each. After an error, it must be safe
	// to repeat any of the requests, even if the call has taken effect.
	Call func(context.Context, []Request) ([]Result, error)
	// WaitUntilIdle returns when no other goroutine can run, so that all that were about to make a request have.
	WaitUntilIdle func()
	// MaxRequests is the most requests in one call, or 0 for any number.
	MaxRequests int

	mu     sync.Mutex
	latest *call[Request, Result]
}

// A call holds the requests that are sent together.
type call[Request, Result any] struct {
	waiters []*waiter[Request, Result]
	started bool          // whether it takes no more requests
	done    chan struct{} // is closed once each waiter has its result
}

// A waiter is one request with its result.
type waiter[Request, Result any] struct {
	ctx     context.Context
	request Request

	result Result
	err    error
	repeat bool // whether a call has failed in which the request was not alone
}

// Do returns the result of a request. If a call with several requests fails, each is repeated in a call of its own,
// so that none gets another's error. Do returns when ctx ends, but a request that has been sent may still take effect.
func (c *Caller[Request, Result]) Do(ctx context.Context, request Request) (none Result, _ error) {
	w := &waiter[Request, Result]{ctx: ctx, request: request}
	select {
	case <-c.join(w).done:
	case <-ctx.Done():
		return none, ctx.Err()
	}
	if w.repeat {
		c.send(ctx, []*waiter[Request, Result]{w})
	}
	return w.result, w.err
}

// join adds w to a call that has not started, and returns that call.
func (c *Caller[Request, Result]) join(w *waiter[Request, Result]) *call[Request, Result] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if previous := c.latest; previous == nil || previous.started || c.isFull(previous) {
		c.latest = &call[Request, Result]{done: make(chan struct{})}
		go c.run(c.latest, previous)
	}
	c.latest.waiters = append(c.latest.waiters, w)
	return c.latest
}

func (c *Caller[Request, Result]) isFull(next *call[Request, Result]) bool {
	return c.MaxRequests > 0 && len(next.waiters) >= c.MaxRequests
}

// run makes the call next, once previous has ended or maxWait has passed, and no goroutine is about to add a request.
// The argument previous is nil for the first call.
func (c *Caller[Request, Result]) run(next, previous *call[Request, Result]) {
	defer close(next.done)
	if previous != nil {
		select {
		case <-previous.done:
		case <-time.After(maxWait):
		}
	}
	c.WaitUntilIdle()

	if waiters := c.start(next); len(waiters) > 0 {
		c.send(context.Background(), waiters)
	}
}

// start closes a call to further requests, and returns the waiters whose contexts have not ended.
func (c *Caller[Request, Result]) start(next *call[Request, Result]) (live []*waiter[Request, Result]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range next.waiters {
		w.err = w.ctx.Err()
		if w.err == nil {
			live = append(live, w)
		}
	}
	next.started = true
	next.waiters = nil // The latest call is kept, and must not keep the requests in memory.
	return live
}

// send makes one call, and gives each waiter its result.
func (c *Caller[Request, Result]) send(ctx context.Context, waiters []*waiter[Request, Result]) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	requests := make([]Request, len(waiters))
	for i, w := range waiters {
		requests[i] = w.request
	}

	results, err := c.Call(ctx, requests)
	for i, w := range waiters {
		w.err = err
		w.repeat = err != nil && len(waiters) > 1
		if err == nil {
			w.result = results[i]
		}
	}
}

package runtime

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// maxWaiting is how many deliveries of a queue may wait without a worker. It bounds their memory.
const maxWaiting = 256

// A workerPool limits how many deliveries of a queue are worked on at once, first come, first served.
type workerPool struct {
	busy    chan struct{} // has an element for each worker that is taken
	waiting atomic.Int32  // deliveries that have given up their worker to wait

	mu   sync.Mutex
	owed int // workers that abandoned handlers are to get as soon as they are released
}

func newWorkerPool(size int) *workerPool { return &workerPool{busy: make(chan struct{}, size)} }

// acquire waits for a worker, and reports false if ctx ends first.
func (p *workerPool) acquire(ctx context.Context) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case p.busy <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (p *workerPool) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.owed > 0 {
		p.owed--
		return
	}
	<-p.busy
}

// occupy keeps the next worker that is released until free is called. The caller must have a worker
// that it is about to release.
func (p *workerPool) occupy() (free func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.owed++
	return p.release
}

// waitForRoom returns once a worker is free and few enough deliveries wait without one. It reports
// false if ctx ends first. Too many wait only where handing them back would cost attempts.
func (p *workerPool) waitForRoom(ctx context.Context) bool {
	for p.waiting.Load() > maxWaiting && ctx.Err() == nil {
		sleep(ctx, 10*time.Millisecond)
	}
	if !p.acquire(ctx) {
		return false
	}
	p.release() // a delivery that has waited for its key may need it during the fetch
	return true
}

// waitAside calls wait, and lets other deliveries have the worker meanwhile. It reports false if
// the message should be handed back: at shutdown, or if too many deliveries are waiting already.
func (d *delivery) waitAside(wait func(context.Context) bool) bool {
	pool, stop := d.runner.workers, d.phases.stop
	defer pool.waiting.Add(-1)
	handBackIsFree := d.msg.FreeHandBack || d.runner.attempts.isKept()
	if pool.waiting.Add(1) > maxWaiting && handBackIsFree {
		return false
	}
	pool.release()
	d.hasWorker = wait(stop) && pool.acquire(stop)
	return d.hasWorker
}

package sqlstore

import (
	"context"
	"sync/atomic"
	"time"
)

// A semaphore lets goroutines in first come, first served.
type semaphore chan struct{}

func (s semaphore) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s semaphore) tryEnter() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s semaphore) leave() { <-s }

// A door leads to the one write lock of a database file.
//
// Ordinary writes wait for the store's one transaction slot, and the first of them lets every renewal pass. Other
// processes can only poll for the lock, and would never find it free if this one took it back at
// once, so ordinary writes leave it alone for a moment now and then.
type door struct {
	lock        semaphore
	renewals    atomic.Int32 // that are waiting or running
	since, last time.Time    // the start and the end of the present run of writes
}

const (
	longestRun = 100 * time.Millisecond
	breather   = 5 * time.Millisecond // several times the pause between the tries of a renewal
)

func (d *door) enter(ctx context.Context, p priority) error {
	for {
		if err := d.lock.enter(ctx); err != nil || p == renewal {
			return err
		}
		pause := time.Millisecond
		if d.renewals.Load() == 0 {
			idle := time.Since(d.last)
			if idle >= breather {
				d.since = time.Now()
			}
			if time.Since(d.since) <= longestRun {
				return nil
			}
			pause = breather - idle
		}
		d.lock.leave()
		time.Sleep(pause)
	}
}

func (d *door) leave() {
	d.last = time.Now()
	d.lock.leave()
}

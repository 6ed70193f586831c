package sqldb

import "context"

// A mutex is a lock that serves its waiters in order, and whose wait ends with a context.
type mutex chan struct{}

func newMutex() mutex { return make(mutex, 1) }

func (m mutex) acquire(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case m <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// mustAcquire waits for as long as it takes.
func (m mutex) mustAcquire() { m <- struct{}{} }

func (m mutex) tryAcquire() bool {
	select {
	case m <- struct{}{}:
		return true
	default:
		return false
	}
}

func (m mutex) release() { <-m }

package runtime

import (
	"context"
	"slices"
	"sync"
	"time"
)

// keyLocks lets one delivery of a process at a time work on a key. Its duplicates wait here, and
// not in the database, where each would take a connection.
type keyLocks struct {
	mu   sync.Mutex
	held map[string]keyLock
}

type keyLock struct {
	since   time.Time
	waiters []chan struct{} // the first gets the lock when its channel is closed
}

func newKeyLocks() *keyLocks { return &keyLocks{held: map[string]keyLock{}} }

func (k *keyLocks) tryLock(key string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if _, taken := k.held[key]; taken {
		return false
	}
	k.held[key] = keyLock{since: time.Now()}
	return true
}

// lock waits for a key, and reports false if ctx ends first.
func (k *keyLocks) lock(ctx context.Context, key string) bool {
	granted := make(chan struct{})
	k.mu.Lock()
	lock, taken := k.held[key]
	if taken {
		lock.waiters = append(lock.waiters, granted)
	} else {
		lock.since = time.Now()
		close(granted)
	}
	k.held[key] = lock
	k.mu.Unlock()

	select {
	case <-granted:
		return true
	case <-ctx.Done():
		return !k.stopWaiting(key, granted)
	}
}

// stopWaiting removes a waiter, and reports false if that has been given the lock meanwhile.
func (k *keyLocks) stopWaiting(key string, waiter chan struct{}) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	lock := k.held[key]
	i := slices.Index(lock.waiters, waiter)
	if i < 0 {
		return false
	}
	lock.waiters = slices.Delete(lock.waiters, i, i+1)
	k.held[key] = lock
	return true
}

func (k *keyLocks) unlock(key string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	waiters := k.held[key].waiters
	if len(waiters) == 0 {
		delete(k.held, key)
		return
	}
	close(waiters[0])
	k.held[key] = keyLock{since: time.Now(), waiters: waiters[1:]}
}

// heldFor returns how long the present holder has had a key.
func (k *keyLocks) heldFor(key string) time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	if lock, taken := k.held[key]; taken {
		return time.Since(lock.since)
	}
	return 0
}

package limits

import (
	"context"
	"slices"
	"sync"
	"time"
)

// KeyLocks lets only one delivery of a process work on a key at a time. Duplicates wait here, and not in the
// database, where each would take a connection. Its methods are safe for concurrent use.
type KeyLocks struct {
	mu   sync.Mutex
	held map[string]keyLock
}

type keyLock struct {
	since   time.Time       // when the present holder got the lock
	waiters []chan struct{} // in order of arrival; closing a channel gives its waiter the lock
}

// NewKeyLocks returns locks of which none is held.
func NewKeyLocks() *KeyLocks { return &KeyLocks{held: map[string]keyLock{}} }

// TryLock locks a key if it is free, and reports whether it was.
func (k *KeyLocks) TryLock(key string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if _, taken := k.held[key]; taken {
		return false
	}
	k.held[key] = keyLock{since: time.Now()}
	return true
}

// Lock waits until it has locked a key, and reports false if ctx ends first.
func (k *KeyLocks) Lock(ctx context.Context, key string) bool {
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

// stopWaiting removes a waiter, and reports false if the waiter has been given the lock meanwhile.
func (k *KeyLocks) stopWaiting(key string, waiter chan struct{}) bool {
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

// Unlock passes the lock of a key to the delivery that has waited longest, or frees it.
func (k *KeyLocks) Unlock(key string) {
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

// HeldFor returns how long the present holder has had the lock of a key, or zero if it is free.
func (k *KeyLocks) HeldFor(key string) time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	if lock, taken := k.held[key]; taken {
		return time.Since(lock.since)
	}
	return 0
}

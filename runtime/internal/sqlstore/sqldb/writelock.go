package sqldb

import (
	"context"
	"sync/atomic"
	"time"
)

// A writeLock decides which write of this process may next take the write lock of an SQLite file.
//
// Urgent writes go first. Other processes can only poll for the file's lock, and would never find it
// free if this process always took it back at once. So after a burst of writes, normal writes pause.
type writeLock struct {
	urgentWrites atomic.Int32 // how many are waiting or running

	mutex       mutex     // guards the fields below
	burstStart  time.Time // when the current burst of writes began
	lastRelease time.Time
}

const (
	// maxBurst is how long writes may follow each other without a pause.
	maxBurst = 100 * time.Millisecond
	// burstPause is long enough for an urgent write in another process to try several times.
	burstPause = 5 * time.Millisecond
)

func newWriteLock() *writeLock { return &writeLock{mutex: newMutex()} }

func (l *writeLock) acquire(ctx context.Context, p Priority) error {
	for {
		if err := l.mutex.acquire(ctx); err != nil {
			return err
		}
		if p != Normal {
			return nil
		}
		pause := l.pauseBeforeNormalWrite()
		if pause == 0 {
			return nil
		}
		l.mutex.release()
		time.Sleep(pause)
	}
}

// pauseBeforeNormalWrite returns how long a normal write must stand back, or 0 if it may start.
// The caller holds the mutex.
func (l *writeLock) pauseBeforeNormalWrite() time.Duration {
	if l.urgentWrites.Load() > 0 {
		return time.Millisecond
	}
	idle := time.Since(l.lastRelease)
	if idle >= burstPause {
		l.burstStart = time.Now()
		return 0
	}
	if time.Since(l.burstStart) <= maxBurst {
		return 0
	}
	return burstPause - idle
}

func (l *writeLock) release() {
	l.lastRelease = time.Now()
	l.mutex.release()
}

package sqlstore

import (
	"context"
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

func (s semaphore) leave() { <-s }

// A gate shares out the one write lock of a database file.
//
// Ordinary writes queue in line, and only the first of them waits at the door, so a renewal is
// behind one write at most. Other processes can only poll for the lock, and would never find it
// free if this one took it back at once, so the gate leaves it alone for a moment now and then.
type gate struct {
	line, door  semaphore
	since, last time.Time // the start and the end of the present run of writes
}

const (
	longestRun = 100 * time.Millisecond
	breather   = 5 * time.Millisecond // longer than the pause between another process's tries
)

func newGate() gate { return gate{line: make(semaphore, 1), door: make(semaphore, 1)} }

func (g *gate) enter(ctx context.Context) error {
	if err := g.door.enter(ctx); err != nil {
		return err
	}
	if idle := time.Since(g.last); idle >= breather || time.Since(g.since) > longestRun {
		time.Sleep(breather - idle)
		g.since = time.Now()
	}
	return nil
}

func (g *gate) leave() {
	g.last = time.Now()
	g.door.leave()
}

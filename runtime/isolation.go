package runtime

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A runMode says how far a handler is kept apart from others, to find the message that crashes its process.
type runMode int

const (
	// runPlain is for a message that no crash has struck.
	runPlain runMode = iota
	// runRecorded is for one whose last delivery left no result. Its start is recorded, so that the
	// next delivery knows whether it was running at a crash.
	runRecorded
	// runAlone is for one that was running at two crashes. If there is a third, it is to blame.
	runAlone
)

// isolationTime bounds how long a run alone holds up plain runs: once while those that are running
// end, and once while it runs itself. Other suspects wait for all of it.
const isolationTime = 5 * time.Second

// An isolation decides which handlers may run beside each other, for all queues of a process
// that share a store.
type isolation struct {
	users int // calls of Run; under the lock of isolations

	mu       sync.Mutex
	running  [runAlone + 1]int // by mode
	blockers int               // runs alone that still hold up plain runs
	changed  chan struct{}     // is closed at the next change; nil if nobody waits for one
}

// isolations holds the isolation of each store that is in use. A crash strikes the whole process, also
// if the application calls Run once for each queue.
var isolations = struct {
	sync.Mutex
	byStore map[driver.Store]*isolation
}{byStore: map[driver.Store]*isolation{}}

// joinIsolation returns the isolation of a store, which the caller may use until it calls leave.
func joinIsolation(store driver.Store) (_ *isolation, leave func()) {
	if !same(store, store) { // It cannot be the key of a map.
		return new(isolation), func() {}
	}
	isolations.Lock()
	defer isolations.Unlock()
	i := cmp.Or(isolations.byStore[store], new(isolation))
	isolations.byStore[store] = i
	i.users++
	return i, func() {
		isolations.Lock()
		defer isolations.Unlock()
		i.users--
		if i.users == 0 {
			delete(isolations.byStore, store)
		}
	}
}

func (i *isolation) allows(mode runMode) bool {
	switch mode {
	case runPlain:
		return i.blockers == 0
	case runRecorded:
		return i.running[runAlone] == 0
	default:
		return i.running[runAlone] == 0 && i.running[runRecorded] == 0
	}
}

// isOpen reports whether a run could start now.
func (i *isolation) isOpen(mode runMode) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.allows(mode)
}

// waitUntilOpen waits until a run could start, and reports false if ctx ends first.
func (i *isolation) waitUntilOpen(ctx context.Context, mode runMode) bool {
	return i.waitFor(ctx, func() bool { return i.allows(mode) })
}

// tryEnter starts a run if that is allowed now. A run alone first waits for the others to end.
// If it does not stay alone, since they or it take too long, notAlone is called before that changes.
func (i *isolation) tryEnter(ctx context.Context, mode runMode, notAlone func()) (leave func(), ok bool) {
	i.update(func() {
		ok = i.allows(mode)
		if !ok {
			return
		}
		i.running[mode]++
		if mode == runAlone {
			i.blockers++
		}
	})
	if !ok {
		return nil, false
	}
	leave = func() { i.update(func() { i.running[mode]-- }) }
	if mode != runAlone {
		return leave, true
	}

	draining, cancel := context.WithTimeout(ctx, isolationTime)
	defer cancel()
	if !i.waitFor(draining, func() bool { return i.running[runPlain] == 0 }) {
		notAlone()
	}
	unblock := sync.OnceFunc(func() { i.update(func() { i.blockers-- }) })
	timer := time.AfterFunc(isolationTime, func() {
		notAlone()
		unblock()
	})
	return func() {
		timer.Stop()
		unblock()
		i.update(func() { i.running[runAlone]-- })
	}, true
}

// enterPlain waits until a plain run can start, and starts it. It reports false if ctx ends first.
func (i *isolation) enterPlain(ctx context.Context) (leave func(), ok bool) {
	for ctx.Err() == nil && i.waitUntilOpen(ctx, runPlain) {
		if leave, ok := i.tryEnter(ctx, runPlain, nil); ok {
			return leave, true
		}
	}
	return nil, false
}

func (i *isolation) update(change func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	change()
	if i.changed != nil {
		close(i.changed)
		i.changed = nil
	}
}

// waitFor waits until holds, which is called under the lock, and reports false if ctx ends first.
func (i *isolation) waitFor(ctx context.Context, holds func() bool) bool {
	for {
		i.mu.Lock()
		if holds() {
			i.mu.Unlock()
			return true
		}
		if i.changed == nil {
			i.changed = make(chan struct{})
		}
		changed := i.changed
		i.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

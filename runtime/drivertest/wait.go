package drivertest

import (
	"sync"
	"time"
)

// headStart is how long a test lets a background call get under way, when nothing shows that the call has begun
// to wait. The pause makes a bug likely to show. A correct adapter passes however the race ends.
const headStart = 100 * time.Millisecond

// await returns the next value from events. If none comes, the test fails with a message that names what.
func await[T any](f *fixture, what string, events <-chan T) (event T) {
	f.t.Helper()
	select {
	case event = <-events:
	case <-time.After(f.maxWait):
		f.t.Fatalf("gave up after %v waiting for %s", f.maxWait, what)
	}
	return event
}

// waitUntil polls a condition that has no event of its own, such as the end of a lease on the database's clock.
func (f *fixture) waitUntil(what string, holds func() bool) {
	f.t.Helper()
	tick := time.Tick(10 * time.Millisecond)
	deadline := time.Now().Add(f.maxWait)
	for !holds() {
		f.assert(time.Now().Before(deadline), "gave up after %v waiting until %s", f.maxWait, what)
		<-tick
	}
}

// A backgroundCall runs in its own goroutine, so that the test can go on while it blocks, or give up on it.
type backgroundCall[T any] struct {
	name  string
	done  chan struct{}
	value T
	err   error
}

// inBackground starts a call. The name is for the failure message if the call never returns.
func inBackground[T any](name string, call func() (T, error)) *backgroundCall[T] {
	p := &backgroundCall[T]{name: name, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.value, p.err = call()
	}()
	return p
}

// endsWithin reports whether the call returns within d.
func (p *backgroundCall[T]) endsWithin(d time.Duration) bool {
	select {
	case <-p.done:
		return true
	case <-time.After(d):
		return false
	}
}

// result waits for the call to return.
func (p *backgroundCall[T]) result(f *fixture) (T, error) {
	f.t.Helper()
	f.assert(p.endsWithin(f.maxWait), "%s did not return within %v", p.name, f.maxWait)
	return p.value, p.err
}

// countWinners makes n concurrent calls, and returns how many of them report true. An error fails the test.
func (f *fixture) countWinners(n int, call func(i int) (bool, error)) (count int) {
	f.t.Helper()
	var calls []*backgroundCall[bool]
	for i := range n {
		calls = append(calls, inBackground("a concurrent call", func() (bool, error) { return call(i) }))
	}
	for _, c := range calls {
		if must(c.result(f))(f) {
			count++
		}
	}
	return count
}

// wantNotEarly fails the test if less than d has passed since start. It allows for the rounding of clocks.
func (f *fixture) wantNotEarly(what string, start time.Time, d time.Duration) {
	f.t.Helper()
	passed := time.Since(start)
	f.assert(passed >= d-10*time.Millisecond, "%s came early: got it after %v, want at least %v", what, passed, d)
}

// isRecent reports whether t is about now. It allows for a server whose clock is some minutes off.
func isRecent(t time.Time) bool { return time.Since(t).Abs() < 10*time.Minute }

// waitAtMost waits for wg, but no longer than d. Tests use it to make a race likely, and pass either way.
func waitAtMost(wg *sync.WaitGroup, d time.Duration) {
	done := make(chan struct{})
	go func() {
		wg.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(d):
	}
}

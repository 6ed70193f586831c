package drivertest

import (
	"sync"
	"time"
)

// headStart is how long a test lets a call get under way, where nothing shows that it has begun to
// wait. It makes a fault likely to show. A correct adapter passes however the race ends.
const headStart = 100 * time.Millisecond

func await[T any](r *rig, events <-chan T) (event T) {
	r.Helper()
	select {
	case event = <-events:
	case <-time.After(r.giveUp):
		r.Fatalf("no %T came", event)
	}
	return event
}

// eventually waits for something that has no event, such as the database's clock.
func (r *rig) eventually(holds func() bool) {
	r.Helper()
	r.waitUntil("the condition holds", holds)
}

// waitUntil is eventually with a name for what it waits for.
func (r *rig) waitUntil(what string, holds func() bool) {
	r.Helper()
	tick, deadline := time.Tick(10*time.Millisecond), time.Now().Add(r.giveUp)
	for ; !holds(); <-tick {
		r.assert(time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// A pending is a call that runs in a goroutine of its own, so that the test can go on, or give up on it.
type pending[T any] struct {
	name  string
	done  chan struct{}
	value T
	err   error
}

func begin[T any](name string, call func() (T, error)) *pending[T] {
	p := &pending[T]{name: name, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.value, p.err = call()
	}()
	return p
}

// endsWithin reports whether the call returns within d.
func (p *pending[T]) endsWithin(d time.Duration) bool {
	select {
	case <-p.done:
		return true
	case <-time.After(d):
		return false
	}
}

func (p *pending[T]) result(r *rig) (T, error) {
	r.Helper()
	r.assert(p.endsWithin(r.giveUp), "%s did not return", p.name)
	return p.value, p.err
}

// winners makes n calls at once, and returns how many of them report true.
func (r *rig) winners(n int, call func(i int) (bool, error)) (count int) {
	r.Helper()
	var calls []*pending[bool]
	for i := range n {
		calls = append(calls, begin("one of several calls at once", func() (bool, error) { return call(i) }))
	}
	for _, c := range calls {
		if must(c.result(r))(r) {
			count++
		}
	}
	return count
}

// notEarly fails the test if less than d has passed since start, but for the rounding of clocks.
func (r *rig) notEarly(what string, start time.Time, d time.Duration) {
	r.Helper()
	passed := time.Since(start)
	r.assert(passed >= d-10*time.Millisecond, "%s came early: after %v, and not %v", what, passed, d)
}

// isRecent allows for a server whose clock is some minutes off.
func isRecent(t time.Time) bool { return time.Since(t).Abs() < 10*time.Minute }

// waitAtMost makes a race likely. No test depends on it for its result.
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

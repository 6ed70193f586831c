package runtime

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// patience is how long a function gets to return once its context has ended.
const patience = 5 * time.Second

// A supervisor runs the user's code, and survives whatever that does.
type supervisor struct {
	idle chan func()     // takes work for a goroutine that has none
	done <-chan struct{} // ends the idle goroutines
}

func newSupervisor(p phases) *supervisor {
	return &supervisor{idle: make(chan func()), done: p.final.Done()}
}

// spawn is the go statement, on a goroutine that has run such work before if one is idle. A new
// one would first have to grow its stack to the depth of a database driver.
func (s *supervisor) spawn(work func()) {
	select {
	case s.idle <- work:
	default:
		go s.serve(work)
	}
}

func (s *supervisor) serve(work func()) {
	for {
		work()
		select {
		case work = <-s.idle:
		case <-s.done:
			return
		}
	}
}

// call runs fn, and turns a panic into an error. If fn ignores the end of ctx, it is left running.
// The error then says so, and late is not nil: it gets the result of fn, should that ever return.
func (s *supervisor) call(ctx context.Context, fn func() error) (late <-chan error, err error) {
	result := make(chan error, 1)
	s.spawn(func() {
		err := errors.New("the handler called runtime.Goexit")
		defer func() {
			if r := recover(); r != nil {
				err = fmt.Errorf("panic: %v\n\n%s", r, debug.Stack())
			}
			result <- err
		}()
		err = fn()
		_, _ = errors.Is(err, errors.ErrUnsupported), is[notDone](err) // a typed nil panics here, and not later
	})

	select {
	case err = <-result:
	case <-ctx.Done():
		select {
		case err = <-result:
		case <-time.After(patience):
			const advice = "pass its context to whatever it waits for"
			return result, fmt.Errorf("%w, and it has not returned; %s", context.Cause(ctx), advice)
		}
	}
	if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(err, cause) {
		return nil, fmt.Errorf("%w: %w", cause, err)
	}
	return nil, err
}

// Package supervise calls the user's code, such as a handler or a hook, so that the runtime survives a panic
// or a function that never returns.
package supervise

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/core/shutdown"
)

// A Supervisor runs functions on goroutines that it reuses. Its methods are safe for concurrent use.
type Supervisor struct {
	idle chan func()     // Each idle goroutine receives its next work from here.
	done <-chan struct{} // Idle goroutines end when this is closed.
}

// New returns a supervisor whose idle goroutines end with ctx.
func New(ctx context.Context) *Supervisor {
	return &Supervisor{idle: make(chan func()), done: ctx.Done()}
}

// Go runs work in the background, as a go statement does, but on an idle goroutine if there is one.
// A new goroutine would first have to grow its stack to the depth of a database driver.
func (s *Supervisor) Go(work func()) {
	select {
	case s.idle <- work:
	default:
		go s.serve(work)
	}
}

func (s *Supervisor) serve(work func()) {
	for {
		work()
		select {
		case work = <-s.idle:
		case <-s.done:
			return
		}
	}
}

// Call runs fn and returns its error. A panic becomes an error.
//
// If fn has not returned [shutdown.ReturnTimeout] after ctx has ended, Call leaves it running and returns an
// error that says so. Only then lateResult is not nil. It receives the result of fn, should that ever return.
func (s *Supervisor) Call(ctx context.Context, fn func() error) (lateResult <-chan error, err error) {
	result := make(chan error, 1)
	s.Go(func() { Protect(fn, func(err error) { result <- err }) })

	select {
	case err = <-result:
	case <-ctx.Done():
		select {
		case err = <-result:
		case <-time.After(shutdown.ReturnTimeout):
			const advice = "pass its context to whatever it waits for"
			return result, fmt.Errorf("%w, and it has not returned; %s", context.Cause(ctx), advice)
		}
	}

	// If fn has failed after the end of ctx, say why ctx ended: "context canceled" alone tells nobody.
	cause := context.Cause(ctx)
	if err != nil && cause != nil && !errors.Is(err, cause) {
		return nil, fmt.Errorf("%w: %w", cause, err)
	}
	return nil, err
}

var errGoexit = errors.New("the handler called runtime.Goexit")

// Protect calls fn on the present goroutine, and then calls onEnd exactly once, however fn ends. A panic becomes
// an error. So does runtime.Goexit, after which Protect does not return.
func Protect(fn func() error, onEnd func(error)) {
	err := errGoexit
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v\n\n%s", r, debug.Stack())
		}
		onEnd(err)
	}()
	err = fn()
	walkErrorChain(err)
}

// walkErrorChain calls the Is, As and Unwrap methods of err, as the runtime will do later. If one of them
// panics, as on a nil pointer in an error interface, it does so here, where the panic is recovered.
func walkErrorChain(err error) {
	type neverFound struct{ error }
	_ = errors.Is(err, errors.ErrUnsupported)
	_, _ = errors.AsType[neverFound](err)
}

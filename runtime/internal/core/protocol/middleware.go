package protocol

import (
	"errors"

	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
)

// A HandlerState says how far a handler inside middleware has come.
type HandlerState int

const (
	// HandlerNotStarted says that the handler has not been called, and will not be.
	HandlerNotStarted HandlerState = iota
	// HandlerRunning says that the handler has been called, and has not returned.
	HandlerRunning
	// HandlerEnded says that the handler has returned or panicked.
	HandlerEnded
)

// A MiddlewareResult is how the middleware around an external handler has ended.
type MiddlewareResult struct {
	// Err is the error of the outermost middleware. It is nil only if the handler has succeeded.
	Err        error
	Handler    HandlerState
	HandlerErr error // for HandlerEnded
}

// ErrorAfterMiddleware returns the error that counts for an external handler inside middleware. Nothing can undo
// such a handler's effect, so middleware has no say in whether it has happened. The first case that fits decides.
func (p Policy) ErrorAfterMiddleware(r MiddlewareResult) error {
	switch {
	case r.Handler == HandlerEnded && r.HandlerErr == nil:
		return nil

	case !p.HoldInDoubt:
		return r.Err

	case r.Handler == HandlerNotStarted, r.Handler == HandlerEnded && isNotDone(r.HandlerErr):
		return NotDone(r.Err)

	case isNotDone(r.Err):
		// The effect may have happened, whatever mark the middleware has added. Keep only the text.
		return errors.New(errtext.Of(r.Err))

	default:
		return r.Err
	}
}

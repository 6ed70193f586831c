package sqldb

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A Cause says why a statement has failed.
type Cause int

// The causes.
const (
	Unknown            Cause = iota
	Down                     // the server is out of reach, shutting down, or out of space or memory
	ReadOnly                 // the server takes no writes, like a former primary
	TooManyConnections       // the server or a pooler has refused a new connection
	ConnectionLost           // the connection broke; an outage can do that, and so can a huge statement
	BadValue                 // the server does not accept a value in the statement
	BadSetup                 // a table, a permission or a setting is missing or wrong
)

// IsOutage reports whether the server is to blame for a transaction that ended with this cause.
func (c Cause) IsOutage() bool {
	return c == Down || c == ReadOnly || c == TooManyConnections || c == ConnectionLost
}

// Errors tells the store what the errors of one database driver mean. Each function is optional,
// and is never called with nil.
type Errors struct {
	// Cause returns the cause of an error. Without it, the store marks no error.
	Cause func(error) Cause
	// Advice returns what a person can do about an error, or an empty string.
	Advice func(error) string
	// Transient reports whether another try may succeed, as after a deadlock or on a locked file.
	Transient func(error) bool
	// Duplicate reports whether an INSERT failed because its key exists. It is needed only by a
	// database without [Dialect.IfNew].
	Duplicate func(error) bool
}

// CauseOf returns the cause of err. It knows the errors of the network, besides the driver's.
func (e *Errors) CauseOf(err error) Cause {
	if err == nil || e.Cause == nil {
		return Unknown
	}
	if cause := e.Cause(err); cause != Unknown {
		return cause
	}

	netErr, isNet := errors.AsType[*net.OpError](err)
	switch {
	case isNet && netErr.Op == "dial":
		return Down
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return Unknown
	case isNet, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		errors.Is(err, sqldriver.ErrBadConn), errors.Is(err, sql.ErrConnDone):
		return ConnectionLost
	}
	return Unknown
}

// IsTransient reports whether another try may succeed after err.
func (e *Errors) IsTransient(err error) bool {
	return err != nil && e.Transient != nil && e.Transient(err)
}

// IsDuplicate reports whether err says that the key of an inserted row exists.
func (e *Errors) IsDuplicate(err error) bool {
	return err != nil && e.Duplicate != nil && e.Duplicate(err)
}

// Explain marks the error of one of the store's own statements with its kind from package driver,
// and adds any advice to its text.
func (e *Errors) Explain(err error) error {
	var kind error
	switch e.CauseOf(err) {
	case Down, ReadOnly, TooManyConnections:
		kind = driver.ErrUnavailable
	case BadValue:
		kind = driver.ErrRejected
	case BadSetup:
		kind = driver.ErrMisconfigured
	}
	return driver.Mark(e.WithAdvice(err), kind)
}

// WithAdvice adds any advice to the text of err.
func (e *Errors) WithAdvice(err error) error {
	if err == nil || e.Advice == nil {
		return err
	}
	if advice := e.Advice(err); advice != "" {
		return fmt.Errorf("%w; %s", err, advice)
	}
	return err
}

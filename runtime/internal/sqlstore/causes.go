package sqlstore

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
	ReadOnly                 // the server takes no writes, as a former primary does
	TooManyConnections       // the server or a pooler has refused a new connection
	ConnectionLost           // which a statement can also cause, as by its size
	BadValue                 // the server does not accept what the statement holds
	BadSetup                 // a table, a permission or a setting is missing or wrong
)

func (s *Store) causeOf(err error) Cause { return s.dialect.causeOf(err) }

func (d *Dialect) causeOf(err error) Cause {
	if err == nil || d.Cause == nil {
		return Unknown
	}
	if cause := d.Cause(err); cause != Unknown {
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

// isOutage reports whether the server is to blame for a transaction that ended with this cause.
func (c Cause) isOutage() bool {
	return c == Down || c == ReadOnly || c == TooManyConnections || c == ConnectionLost
}

// explain marks the error of one of the store's own statements with its kind, and adds any advice.
func (s *Store) explain(err error) error {
	var kind error
	switch s.causeOf(err) {
	case Down, ReadOnly, TooManyConnections:
		kind = driver.ErrUnavailable
	case BadValue:
		kind = driver.ErrRejected
	case BadSetup:
		kind = driver.ErrMisconfigured
	}
	return driver.Mark(s.dialect.withAdvice(err), kind)
}

func (d *Dialect) withAdvice(err error) error {
	if err == nil || d.Advice == nil {
		return err
	}
	if advice := d.Advice(err); advice != "" {
		return fmt.Errorf("%w; %s", err, advice)
	}
	return err
}

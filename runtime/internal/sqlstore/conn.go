package sqlstore

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jmoiron/sqlx"
)

const (
	// statementTimeout bounds the end of a transaction, which no caller's context may interrupt.
	statementTimeout = 30 * time.Second
	// lockTimeout bounds the wait for another's lock. It outlasts a handler's default timeout.
	lockTimeout = 45 * time.Second
	// refusalTimeout bounds the wait for a connection, while the server refuses new ones.
	refusalTimeout = 10 * time.Second
)

// A priority says whether a write may wait behind handlers.
type priority bool

const (
	ordinary priority = false
	renewal  priority = true
)

// read runs fn, which only reads.
func (s *Store) read(ctx context.Context, fn func(runner) error) error {
	return s.retry(ctx, ordinary, func() error { return fn(runner{ctx, s.db, s.dialect}) })
}

// write runs fn, whose statements need not commit together, and may run twice.
func (s *Store) write(ctx context.Context, p priority, fn func(runner) error) error {
	switch {
	case s.dialect.SingleWriter:
		return s.transact(ctx, s.ownTransaction(p), fn)
	case p == renewal:
		return s.retry(ctx, p, func() error { return s.writeAhead(ctx, fn) })
	}
	return s.retry(ctx, p, func() error { return fn(runner{ctx, s.db, s.dialect}) })
}

// writeAhead runs fn on a connection that no handler can take: the lease connection if that is free,
// and otherwise a spare one. If the server has none to spare, it waits for the lease connection.
func (s *Store) writeAhead(ctx context.Context, fn func(runner) error) error {
	onConn := func(ctx context.Context, conn *sqlx.Conn) error { return fn(runner{ctx, conn, s.dialect}) }
	if ran, err := s.leaseConn.tryRun(ctx, onConn); ran {
		return err
	}
	if s.leaseConn.connected.Load() && s.slots.isCrowded() {
		return s.leaseConn.run(ctx, onConn)
	}
	err := fn(runner{ctx, s.spare, s.dialect})
	if s.causeOf(err) == TooManyConnections && !s.leaseConn.connected.Load() {
		return fn(runner{ctx, s.db, s.dialect})
	}
	return err
}

// change is a write of one statement.
func (s *Store) change(ctx context.Context, p priority, query string, args ...any) (changed bool, err error) {
	err = s.write(ctx, p, func(r runner) error {
		changed, err = r.change(query, args...)
		return err
	})
	return changed && err == nil, err
}

// final wraps an error that is returned as it is, without another try.
type final struct{ error }

// retry calls try again while it fails for a lock, for want of a connection, or for a connection
// to a former primary. It marks the error with its kind.
func (s *Store) retry(ctx context.Context, p priority, try func() error) error {
	reconnected := false
	for start := time.Now(); ; {
		err := try()
		if f, ok := errors.AsType[final](err); ok {
			return f.error
		}
		if err == nil {
			return nil
		}
		pause, waited := time.Millisecond, time.Since(start)
		switch cause := s.causeOf(err); {
		case cause == ReadOnly && !reconnected:
			s.dropConnections()
			reconnected = true
		case cause == TooManyConnections && waited < refusalTimeout:
			s.slots.shrink()
			pause += rand.N(min(waited+20*time.Millisecond, 500*time.Millisecond))
		case !s.dialect.Transient(err):
			return s.explain(err)
		case waited > lockTimeout:
			const advice = "if it is the caller's own, send through it with Config.Sender"
			return fmt.Errorf("another transaction has held a lock for %v; %s: %w", lockTimeout, advice, err)
		case p == ordinary: // tries less often, so that another process's renewal mostly gets there first
			pause += rand.N(min(waited+time.Millisecond, 20*time.Millisecond))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		}
	}
}

// dropConnections closes the connections that are not in use, so that new ones reach the new
// primary. One that is in use is dropped when it meets the same error.
func (s *Store) dropConnections() {
	s.leaseConn.stale.Store(true)
	if s.resetPools != nil {
		s.resetPools()
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for _, pool := range []*sqlx.DB{s.db, s.spare} {
		for range max(pool.Stats().Idle, 1) { // it has none if it borrows them from another pool
			if conn, err := pool.Conn(ctx); err == nil {
				s.dialect.discard(conn)
			}
		}
	}
}

// discard closes a connection, where Close would return it to its pool.
func (d *Dialect) discard(conn *sql.Conn) {
	_ = conn.Raw(func(driverConn any) error {
		if d.Disconnect != nil {
			d.Disconnect(driverConn)
		}
		return sqldriver.ErrBadConn
	})
	_ = conn.Close() // fails, as the call above has closed it
}

package sqlstore

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"
)

// A leaseConn is a connection that a consuming process keeps to itself. With it the process can
// renew leases and settle messages while the server refuses every new connection.
type leaseConn struct {
	dialect *Dialect
	pool    *sqlx.DB     // nil if the store keeps none
	runs    atomic.Int32 // that are attached; without one, no connection is kept
	stale   atomic.Bool  // whether the connection leads to a server that is no longer the primary

	closed    atomic.Bool // whether the store is
	connected atomic.Bool // whether conn has worked

	lock   semaphore // guards what follows
	conn   *sqlx.Conn
	worked time.Time // when it last did
}

// pingAfter is how long the connection may be unused before ready checks it.
const pingAfter = time.Second

func (l *leaseConn) isWanted() bool { return l.pool != nil && l.runs.Load() > 0 && !l.closed.Load() }

// ready connects if there is no connection, or if it has been lost.
func (l *leaseConn) ready(ctx context.Context) error {
	if !l.isWanted() {
		return nil
	}
	if !l.lock.tryEnter() {
		if l.connected.Load() {
			return nil // it is in use
		}
		if err := l.lock.enter(ctx); err != nil {
			return err
		}
	}
	defer l.lock.leave()
	if l.conn != nil && !l.stale.Load() && time.Since(l.worked) < pingAfter {
		return nil
	}
	ping := func(ctx context.Context, conn *sqlx.Conn) error { return conn.PingContext(ctx) }
	if l.conn != nil && l.runLocked(ctx, ping) == nil {
		return nil
	}
	if check := l.dialect.CheckServer; check != nil {
		return l.runLocked(ctx, func(ctx context.Context, conn *sqlx.Conn) error { return check(ctx, conn.Conn) })
	}
	return l.runLocked(ctx, ping)
}

// tryRun is run, if the connection is there and nobody is using it.
func (l *leaseConn) tryRun(ctx context.Context, fn func(context.Context, *sqlx.Conn) error) (ran bool, _ error) {
	if !l.connected.Load() || !l.lock.tryEnter() {
		return false, nil
	}
	defer l.lock.leave()
	return true, l.runLocked(ctx, fn)
}

// run calls fn with the connection.
func (l *leaseConn) run(ctx context.Context, fn func(context.Context, *sqlx.Conn) error) error {
	if err := l.lock.enter(ctx); err != nil {
		return err
	}
	defer l.lock.leave()
	return l.runLocked(ctx, fn)
}

func (l *leaseConn) runLocked(ctx context.Context, fn func(context.Context, *sqlx.Conn) error) error {
	if l.stale.Swap(false) {
		l.discardLocked()
	}
	if l.conn == nil {
		conn, err := l.pool.Connx(ctx)
		if err != nil {
			return err
		}
		l.conn = conn
	}
	// A driver closes the connection if a context ends during a statement, as it does whenever a
	// handler returns during a renewal.
	ctx, cancel := outlast(ctx, time.Second)
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	err := fn(ctx, l.conn)
	if err != nil && (ctx.Err() != nil || l.conn.PingContext(ctx) != nil) || !l.isWanted() {
		l.discardLocked()
		return err
	}
	l.worked = time.Now()
	l.connected.Store(true)
	return err
}

// detach gives the connection back to its pool once no Run is left.
func (l *leaseConn) detach() {
	if l.runs.Add(-1) > 0 {
		return
	}
	_ = l.lock.enter(context.Background()) // which never ends
	defer l.lock.leave()
	if l.conn != nil && !l.stale.Load() {
		_ = l.conn.Close() // fails only if it is closed
		l.conn = nil
	}
	l.discardLocked()
}

func (l *leaseConn) discardLocked() {
	if l.conn != nil {
		l.dialect.discard(l.conn.Conn)
	}
	l.conn = nil
	l.connected.Store(false)
}

// Disconnect closes the lease connection of a store that is being closed, also while a Run is attached.
func Disconnect(s *Store) {
	l := &s.leaseConn
	l.closed.Store(true)
	_ = l.lock.enter(context.Background()) // which never ends
	defer l.lock.leave()
	l.discardLocked()
}

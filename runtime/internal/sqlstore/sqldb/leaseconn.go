package sqldb

import (
	"context"
	"database/sql"
	"sync/atomic"
	"time"
)

// A LeaseConn is a connection that a consuming process keeps to itself. With it, the process can
// renew leases and settle messages while the server refuses every new connection.
//
// Only a [Server] has a real one. With the other engines, or on a very small pool, it does nothing.
type LeaseConn struct {
	pool       *sql.DB                                // nil if no connection is ever kept
	check      func(context.Context, *sql.Conn) error // see [Server.Check]
	disconnect func(driverConn any)                   // see [Server.Disconnect]

	users     atomic.Int32 // the calls of Attach that have had no Detach
	closed    atomic.Bool  // whether Close has been called
	connected atomic.Bool  // whether conn is set and has worked
	doubted   atomic.Bool  // whether another connection has failed since Ready last checked this one
	stale     atomic.Bool  // whether conn leads to a server that is no longer the primary

	lock     mutex // guards the fields below
	conn     *sql.Conn
	lastUsed time.Time // when conn last worked
}

// pingAfter is how long the connection may go unused before Ready checks it.
const pingAfter = time.Second

// Attach asks for a connection to be kept until Detach is called. It makes no request.
func (l *LeaseConn) Attach() { l.users.Add(1) }

// Detach undoes one call of Attach. After the last, the connection goes back to its pool.
func (l *LeaseConn) Detach() {
	if l.users.Add(-1) > 0 {
		return
	}
	l.lock.mustAcquire()
	defer l.lock.release()
	if l.conn != nil && !l.stale.Load() {
		_ = l.conn.Close() // It fails only if the connection is closed already.
		l.conn = nil
	}
	l.discardLocked()
}

// Close closes the connection for good, even if it is still attached.
func (l *LeaseConn) Close() {
	l.closed.Store(true)
	l.lock.mustAcquire()
	defer l.lock.release()
	l.discardLocked()
}

// Ready connects if there is no connection yet, or if the connection has been lost.
func (l *LeaseConn) Ready(ctx context.Context) error {
	if !l.isWanted() {
		return nil
	}
	if !l.lock.tryAcquire() {
		if l.connected.Load() {
			return nil // A write is using it right now.
		}
		if err := l.lock.acquire(ctx); err != nil {
			return err
		}
	}
	defer l.lock.release()

	doubted := l.doubted.Swap(false)
	if l.conn != nil && !doubted && !l.stale.Load() && time.Since(l.lastUsed) < pingAfter {
		return nil
	}
	if l.conn != nil && l.runLocked(ctx, ping) == nil {
		return nil
	}
	if l.check != nil {
		return l.runLocked(ctx, l.check)
	}
	return l.runLocked(ctx, ping)
}

func ping(ctx context.Context, conn *sql.Conn) error { return conn.PingContext(ctx) }

func (l *LeaseConn) isWanted() bool { return l.pool != nil && l.users.Load() > 0 && !l.closed.Load() }

// runIfFree calls fn with the connection, unless there is none or it is in use.
func (l *LeaseConn) runIfFree(ctx context.Context, fn func(context.Context, *sql.Conn) error) (ran bool, _ error) {
	if !l.connected.Load() || !l.lock.tryAcquire() {
		return false, nil
	}
	defer l.lock.release()
	return true, l.runLocked(ctx, fn)
}

// run waits until the connection is free, and calls fn with it.
func (l *LeaseConn) run(ctx context.Context, fn func(context.Context, *sql.Conn) error) error {
	if err := l.lock.acquire(ctx); err != nil {
		return err
	}
	defer l.lock.release()
	return l.runLocked(ctx, fn)
}

// runLocked connects if needed, calls fn, and keeps the connection if it still works.
func (l *LeaseConn) runLocked(ctx context.Context, fn func(context.Context, *sql.Conn) error) error {
	if l.stale.Swap(false) {
		l.discardLocked()
	}
	if l.conn == nil {
		conn, err := l.pool.Conn(ctx)
		if err != nil {
			return err
		}
		l.conn = conn
	}

	// A driver closes its connection if the context ends during a statement. Without a grace period,
	// that would happen whenever a handler returned during the renewal of its lease.
	ctx, cancelGrace := WithGrace(ctx, time.Second)
	defer cancelGrace()
	ctx, cancelTimeout := context.WithTimeout(ctx, lockTimeout)
	defer cancelTimeout()

	err := fn(ctx, l.conn)
	broken := err != nil && (ctx.Err() != nil || l.conn.PingContext(ctx) != nil)
	if broken || !l.isWanted() {
		l.discardLocked()
		return err
	}
	l.lastUsed = time.Now()
	l.connected.Store(true)
	return err
}

func (l *LeaseConn) discardLocked() {
	if l.conn != nil {
		discard(l.conn, l.disconnect)
	}
	l.conn = nil
	l.connected.Store(false)
}

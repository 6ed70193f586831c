package sqldb

import (
	"context"
	"database/sql"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/wait"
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

	busySince atomic.Pointer[time.Time] // when the write that is using conn began; nil if there is none
	workedAt  atomic.Pointer[time.Time] // when the last request began that conn has answered

	queue mutex // is held by the one write of priority Urgent that may wait for lock
	lock  mutex // guards conn
	conn  *sql.Conn
}

const (
	// pingAfter is how long Ready trusts the connection after it has worked. If it breaks in that time, a handler
	// can start although the server would refuse the connection that renews its claim.
	pingAfter = 100 * time.Millisecond
	// stuckAfter is how long a write may use the connection before it is taken to be waiting for a lock.
	stuckAfter = 100 * time.Millisecond
)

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
	since := time.Now().Add(-pingAfter)
	if !l.isWanted() || l.hasWorkedSince(since) {
		return nil
	}

	// A write that is using the connection may be about to find it broken, so wait for its result.
	acquired, err := l.acquireUnlessStuck(ctx)
	if err != nil {
		return err
	}
	if !acquired {
		if l.connected.Load() {
			return nil // The write is waiting for the server, and a renewal would use another connection.
		}
		if err := l.lock.acquire(ctx); err != nil {
			return err
		}
	}
	defer l.lock.release()

	if l.hasWorkedSince(since) {
		return nil
	}
	l.doubted.Store(false)
	if l.conn != nil && l.runLocked(ctx, ping) == nil {
		return nil
	}
	if l.check != nil {
		return l.runLocked(ctx, l.check)
	}
	return l.runLocked(ctx, ping)
}

// hasWorkedSince reports whether the connection has answered a request since t, and nothing speaks against it.
func (l *LeaseConn) hasWorkedSince(t time.Time) bool {
	return l.connected.Load() && !l.doubted.Load() && !l.stale.Load() && l.workedAt.Load().After(t)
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

// runAfterRenewals waits until the connection is free, and calls fn with it. Its callers wait for each other
// first, so that a renewal has at most one of them ahead of it.
func (l *LeaseConn) runAfterRenewals(ctx context.Context, fn func(context.Context, *sql.Conn) error) error {
	if err := l.queue.acquire(ctx); err != nil {
		return err
	}
	err := l.lock.acquire(ctx)
	l.queue.release()
	if err != nil {
		return err
	}
	defer l.lock.release()
	return l.runLocked(ctx, fn)
}

// runUnlessStuck waits until the connection is free, and calls fn with it. It gives up if another write is stuck.
func (l *LeaseConn) runUnlessStuck(ctx context.Context, fn func(context.Context, *sql.Conn) error) (ran bool, _ error) {
	if acquired, err := l.acquireUnlessStuck(ctx); !acquired {
		return false, err
	}
	defer l.lock.release()
	return true, l.runLocked(ctx, fn)
}

// acquireUnlessStuck waits for the lock, but not for a write that has held it for stuckAfter.
func (l *LeaseConn) acquireUnlessStuck(ctx context.Context) (acquired bool, _ error) {
	if l.lock.tryAcquire() {
		return true, nil
	}

	waitCtx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	go func() {
		defer giveUp()
		for pause := l.untilStuck(); pause > 0 && wait.Sleep(waitCtx, pause); {
			pause = l.untilStuck()
		}
	}()
	if l.lock.acquire(waitCtx) != nil {
		return false, ctx.Err()
	}
	return true, nil
}

// untilStuck returns the earliest time from now after which a write can count as stuck.
func (l *LeaseConn) untilStuck() time.Duration {
	if since := l.busySince.Load(); since != nil {
		return stuckAfter - time.Since(*since)
	}
	return stuckAfter
}

// runLocked connects if needed, calls fn, and keeps the connection if it still works.
func (l *LeaseConn) runLocked(ctx context.Context, fn func(context.Context, *sql.Conn) error) error {
	began := time.Now()
	l.busySince.Store(&began)
	defer l.busySince.Store(nil)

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
	l.workedAt.Store(&began)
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

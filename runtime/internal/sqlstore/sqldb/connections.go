package sqldb

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// connections holds the pools of a [DB] and the limits on their use. Every engine builds on it.
type connections struct {
	dialect *Dialect
	main    *sql.DB
	spare   *sql.DB // for urgent writes; the same as main if the adapter has no second pool
	slots   *txSlots
	leases  *LeaseConn
	pooler  *poolerMonitor // nil unless a pooler stands before the server

	resetPools func()               // see [Server.ResetPools]
	disconnect func(driverConn any) // see [Server.Disconnect]

	dropScheduled atomic.Bool // whether dropIdleSoon has a timer running
}

// newConnections returns the connections of one pool, with no lease connection.
func newConnections(pool *sql.DB, dialect Dialect, transactions int) *connections {
	c := &connections{dialect: &dialect, main: pool, spare: pool, slots: newTxSlots(transactions)}
	c.leases = &LeaseConn{lock: newMutex(), queue: newMutex()}
	return c
}

func (c *connections) runner(ctx context.Context, conn Conn) Runner {
	return Runner{Context: ctx, Conn: conn, Dialect: c.dialect}
}

// NoRetry wraps an error that a function returns to a [DB]. The DB then returns err unchanged, and
// does not call the function again.
func NoRetry(err error) error { return noRetry{err} }

type noRetry struct{ error }

// retry calls try until it succeeds or fails for good. It tries again after an error that is due to
// a lock, to a lack of connections, or to a connection that leads to a former primary.
func (c *connections) retry(ctx context.Context, p Priority, try func() error) error {
	errs := &c.dialect.Errors
	start := time.Now()
	reconnected := false
	for {
		err := try()
		if err == nil {
			return nil
		}
		if final, ok := errors.AsType[noRetry](err); ok {
			return final.error
		}

		pause := time.Millisecond
		waited := time.Since(start)
		cause := errs.CauseOf(err)
		if cause.IsOutage() {
			c.leases.doubted.Store(true)
		}
		switch {
		case cause == ReadOnly && !reconnected:
			c.dropIdle()
			reconnected = true
		case cause == TooManyConnections && waited < refusalTimeout:
			c.slots.shrink()
			pause += rand.N(min(waited+20*time.Millisecond, 500*time.Millisecond))
		case !errs.IsTransient(err):
			return errs.Explain(err)
		case waited > lockTimeout:
			const advice = "if it is the caller's own, send through it with Config.Sender"
			return fmt.Errorf("another transaction has held a lock for %v; %s: %w", lockTimeout, advice, err)
		case p == Normal:
			// Try less often than an urgent write, so that one in another process mostly gets the lock first.
			pause += rand.N(min(waited+time.Millisecond, 20*time.Millisecond))
		}

		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		}
	}
}

// dropIdle closes the connections that are not in use, so that new ones reach the new primary.
// A connection that is in use is dropped later, when it meets the same error.
func (c *connections) dropIdle() {
	c.leases.stale.Store(true)
	if c.resetPools != nil {
		c.resetPools()
		return
	}

	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for _, pool := range []*sql.DB{c.main, c.spare} {
		// A pool that borrows its connections from another pool counts none as idle.
		for range max(pool.Stats().Idle, 1) {
			if conn, err := pool.Conn(ctx); err == nil {
				discard(conn, c.disconnect)
			}
		}
	}
}

func (c *connections) dropIdleSoon() {
	if c.dropScheduled.Swap(true) {
		return
	}
	time.AfterFunc(20*time.Millisecond, func() {
		c.dropIdle()
		c.dropScheduled.Store(false)
	})
}

// discard closes a connection for good, whereas its Close method would return it to its pool.
// The function disconnect is [Server.Disconnect], and may be nil.
func discard(conn *sql.Conn, disconnect func(driverConn any)) {
	_ = conn.Raw(func(driverConn any) error {
		if disconnect != nil {
			disconnect(driverConn)
		}
		return sqldriver.ErrBadConn // This makes database/sql drop the connection.
	})
	_ = conn.Close() // It fails, as the connection is closed already.
}

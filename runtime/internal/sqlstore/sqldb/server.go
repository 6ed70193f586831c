package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"sync/atomic"
	"time"
)

// Server is the [Engine] for a database server such as PostgreSQL or MySQL. Many transactions run at
// once, each on its own connection, and a single write commits by itself.
type Server struct {
	// BeginOwn begins a transaction of the store's own, and BeginHandler begins that of a handler.
	BeginOwn     []string
	BeginHandler string
	// Commit, if set, returns the statement that commits the transaction on conn. It makes no request.
	// The default is COMMIT.
	Commit func(conn *sql.Conn) string
	// CleanUp, if set, says what must follow a handler's transaction.
	CleanUp CleanUpFunc

	// PoolSize is the most connections that the main pool opens, or 0 if it has no limit.
	PoolSize int
	// Spare, if set, is a second pool that only urgent writes use. Its size must be [SpareConnections].
	Spare *sql.DB
	// BehindPooler says that a pooler such as PgBouncer stands before the server.
	BehindPooler bool
	// ResetPools, if set, closes the connections of all pools, at once or when they are given back.
	ResetPools func()
	// Disconnect, if set, closes a driver's connection that database/sql would only return to another pool.
	Disconnect func(driverConn any)
	// Check, if set, is called for each new lease connection. It returns an error if the server is in
	// a state that a person has to repair.
	Check func(context.Context, *sql.Conn) error
}

// freeConnections is how many connections of the main pool transactions leave for other statements.
const freeConnections = 2

// SpareConnections is the size of [Server.Spare]. One is the lease connection. While that is in use, one is for
// urgent writes, and one is for renewals.
const SpareConnections = 3

// Open implements [Engine].
func (s Server) Open(pool *sql.DB, dialect Dialect) *DB {
	size := cmp.Or(s.PoolSize, math.MaxInt32)
	conns := newConnections(pool, dialect, max(size-freeConnections, 1))
	conns.spare = cmp.Or(s.Spare, pool)
	conns.resetPools = s.ResetPools
	conns.disconnect = s.Disconnect
	if s.BehindPooler {
		conns.pooler = new(poolerMonitor)
	}
	if s.Spare != nil || size > freeConnections {
		conns.leases.pool = conns.spare
		conns.leases.check = s.Check
		conns.leases.disconnect = s.Disconnect
	}

	return &DB{
		conns:        conns,
		writer:       &serverWriter{conns: conns, commitStatement: s.Commit, urgentOnSpare: newMutex()},
		ownSteps:     plainSteps(s.BeginOwn...),
		handlerSteps: plainSteps(s.BeginHandler),
		cleanUp:      s.CleanUp,
	}
}

type serverWriter struct {
	conns           *connections
	commitStatement func(*sql.Conn) string // see [Server.Commit]
	urgentOnSpare   mutex                  // is held by the one write of priority Urgent that may use the spare pool
}

func (w *serverWriter) canReadAfterWrite() bool { return true }

func (w *serverWriter) write(ctx context.Context, p Priority, fn func(Runner) error) error {
	return w.conns.retry(ctx, p, func() error {
		if p == Normal {
			return fn(w.conns.runner(ctx, w.conns.main))
		}
		return w.writeUrgently(ctx, p, fn)
	})
}

// writeUrgently calls fn on a connection that no handler can take: the lease connection if it is
// free, and otherwise a spare one. If the server has none to spare, it waits for the lease connection.
func (w *serverWriter) writeUrgently(ctx context.Context, p Priority, fn func(Runner) error) error {
	conns := w.conns
	onLeaseConn := func(ctx context.Context, conn *sql.Conn) error { return fn(conns.runner(ctx, conn)) }
	if ran, err := conns.leases.runIfFree(ctx, onLeaseConn); ran {
		return err
	}
	if conns.leases.connected.Load() && conns.slots.shrankRecently() {
		if p == Urgent {
			return conns.leases.runAfterRenewals(ctx, onLeaseConn)
		}
		// The server may have room again by now, so a renewal does not wait for a write that is stuck.
		if ran, err := conns.leases.runUnlessStuck(ctx, onLeaseConn); ran || err != nil {
			return err
		}
	}

	err := w.writeOnSpare(ctx, p, fn)
	if conns.dialect.Errors.CauseOf(err) == TooManyConnections && !conns.leases.connected.Load() {
		return fn(conns.runner(ctx, conns.main))
	}
	return err
}

// writeOnSpare calls fn with the spare pool. Urgent writes take turns, so that they leave a connection for renewals.
func (w *serverWriter) writeOnSpare(ctx context.Context, p Priority, fn func(Runner) error) error {
	if p == Urgent && w.conns.spare != w.conns.main {
		if err := w.urgentOnSpare.acquire(ctx); err != nil {
			return err
		}
		defer w.urgentOnSpare.release()
	}
	return fn(w.conns.runner(ctx, w.conns.spare))
}

func (w *serverWriter) transact(ctx context.Context, tx *Tx, fn func(Runner) error) error {
	return w.conns.retry(ctx, tx.priority, func() error {
		// Each try waits for a slot of its own, as there are fewer after the server has refused a connection.
		if tx.priority == Normal && !tx.short {
			if err := w.conns.slots.acquire(ctx, tx.queue); err != nil {
				return err
			}
			defer w.conns.slots.release(tx.queue)
		}
		return w.conns.tryRemoteTx(ctx, tx, fn, w.commit)
	})
}

func (w *serverWriter) commit(ctx context.Context, tx *Tx) error {
	if tx.Steps.Commit != nil {
		return tx.execAll(ctx, tx.Steps.Commit...)
	}
	statement := "COMMIT"
	if w.commitStatement != nil {
		statement = w.commitStatement(tx.conn)
	}
	return tx.execAll(ctx, statement+tx.cleanup().SQL)
}

// A poolerMonitor notices that a pooler has too few connections to the server. Such a pooler refuses
// no client. It makes each statement wait, and the renewal of a lease would wait just as long.
type poolerMonitor struct {
	fastest atomic.Int64 // the shortest time that a transaction has taken to begin
}

// maxPoolerWait is how much longer than usual a transaction may take to begin behind a pooler.
const maxPoolerWait = 250 * time.Millisecond

// isCongested records how long a transaction took to begin, and reports whether that was too long.
func (m *poolerMonitor) isCongested(took time.Duration) bool {
	fastest := time.Duration(m.fastest.Load())
	if fastest == 0 || took < fastest {
		m.fastest.Store(int64(took))
		return false
	}
	return took > maxPoolerWait+2*fastest
}

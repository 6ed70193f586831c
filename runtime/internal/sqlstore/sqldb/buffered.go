package sqldb

import (
	"context"
	"database/sql"
)

// Buffered is the [Engine] for a database such as Cloudflare D1, whose only transaction is a batch of
// statements in one request. After BEGIN, its driver buffers each write, and COMMIT sends them all.
//
// So a transaction holds no lock and no real connection, and any number can be open at once. A write
// in a transaction has no row count, and nothing can be read after it.
type Buffered struct{}

// Open implements [Engine].
func (Buffered) Open(pool *sql.DB, dialect Dialect) *DB {
	conns := newConnections(pool, dialect, 0) // It takes no transaction slots.
	steps := plainSteps("BEGIN")
	return &DB{conns: conns, writer: bufferedWriter{conns}, ownSteps: steps, handlerSteps: steps}
}

type bufferedWriter struct{ conns *connections }

func (w bufferedWriter) canReadAfterWrite() bool { return false }

func (w bufferedWriter) write(ctx context.Context, p Priority, fn func(Runner) error) error {
	return w.conns.retry(ctx, p, func() error {
		return fn(w.conns.runner(ctx, w.conns.main))
	})
}

func (w bufferedWriter) transact(ctx context.Context, tx *Tx, fn func(Runner) error) error {
	return w.conns.retry(ctx, tx.priority, func() error {
		return w.conns.tryRemoteTx(ctx, tx, fn, w.commit)
	})
}

func (w bufferedWriter) commit(ctx context.Context, tx *Tx) error { return tx.execAll(ctx, "COMMIT") }

// A CombiningConn is a connection of a [Buffered] database that can send several transactions as one batch.
type CombiningConn interface {
	// CombineCommit lets the open transaction join others at its COMMIT. That transaction must fail if it has
	// committed before, because each is sent again by itself if their batch fails.
	//
	// Those of one batch run in the order of their ranks. The COMMIT calls onQueued before it waits for others.
	CombineCommit(rank string, onQueued func())
}

// CombineCommit calls that method of the transaction's connection, if it is a [CombiningConn].
func (tx *Tx) CombineCommit(rank string, onQueued func()) error {
	return tx.conn.Raw(func(driverConn any) error {
		if conn, ok := driverConn.(CombiningConn); ok {
			conn.CombineCommit(rank, onQueued)
		}
		return nil
	})
}

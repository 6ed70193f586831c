package sqldb

import (
	"context"
	"database/sql"
)

// SingleWriter is the [Engine] for an SQLite file, in which one transaction keeps out every other
// write. Every write is a transaction, and they run one at a time, the urgent ones first.
type SingleWriter struct {
	// Begin begins a transaction. It must take the file's write lock, or else fail at once.
	Begin string
	// Reset, if set, runs after each transaction, to undo any setting that Begin has changed.
	Reset string
	// CleanUp, if set, says whether the connection is closed after a handler's transaction.
	CleanUp CleanUpFunc
}

// Open implements [Engine].
func (s SingleWriter) Open(pool *sql.DB, dialect Dialect) *DB {
	conns := newConnections(pool, dialect, 1)
	steps := plainSteps(s.Begin)
	return &DB{
		conns:        conns,
		writer:       &fileWriter{conns: conns, lock: newWriteLock(), steps: steps, reset: s.Reset},
		ownSteps:     steps,
		handlerSteps: steps,
		cleanUp:      s.CleanUp,
	}
}

type fileWriter struct {
	conns *connections
	lock  *writeLock
	steps Steps
	reset string // see [SingleWriter.Reset]
}

func (w *fileWriter) canReadAfterWrite() bool { return true }

func (w *fileWriter) write(ctx context.Context, p Priority, fn func(Runner) error) error {
	return w.transact(ctx, &Tx{Steps: w.steps, priority: p}, fn)
}

func (w *fileWriter) transact(ctx context.Context, tx *Tx, fn func(Runner) error) error {
	// A transaction keeps its turn for all its tries, while it waits for another process.
	if tx.priority == Normal {
		if err := w.conns.slots.acquire(ctx, tx.queue); err != nil {
			return err
		}
		defer w.conns.slots.release(tx.queue)
	} else {
		w.lock.urgentWrites.Add(1)
		defer w.lock.urgentWrites.Add(-1)
	}

	return w.conns.retry(ctx, tx.priority, func() error {
		if err := w.lock.acquire(ctx, tx.priority); err != nil {
			return err
		}
		defer w.lock.release()
		return w.try(ctx, tx, fn)
	})
}

// try makes one try of a transaction.
func (w *fileWriter) try(ctx context.Context, tx *Tx, fn func(Runner) error) error {
	if err := tx.connect(ctx, w.conns.main); err != nil {
		return err
	}
	// No statement from here on waits for a lock, and interrupting one would cost the connection.
	ctx = context.WithoutCancel(ctx)
	defer w.release(ctx, tx)

	if err := tx.execAll(ctx, tx.Steps.Begin...); err != nil {
		return err
	}
	tx.open = true
	if err := fn(w.conns.runner(ctx, tx.conn)); err != nil {
		return err
	}
	if err := w.commit(ctx, tx); err != nil {
		return NoRetry(w.conns.dialect.Errors.Explain(err))
	}
	tx.open = false
	return nil
}

// commit repeats a COMMIT that is busy. Without a write-ahead log, it is busy while others read.
func (w *fileWriter) commit(ctx context.Context, tx *Tx) error {
	retryCtx, cancel := context.WithTimeout(ctx, detachedTimeout)
	defer cancel()
	return w.conns.retry(retryCtx, Urgent, func() error { return tx.execAll(ctx, "COMMIT") })
}

func (w *fileWriter) release(ctx context.Context, tx *Tx) {
	err := tx.finish(ctx)
	if err == nil && w.reset != "" {
		err = tx.execAll(ctx, w.reset)
	}
	w.conns.release(tx, err)
}

package sqldb

import (
	"context"
	"database/sql"
	"time"
)

// Steps are the statements that begin and end a transaction.
type Steps struct {
	Begin []string
	// Commit is nil for the engine's usual COMMIT. Only a [Server] accepts other statements.
	Commit []string
	// Rollback has succeeded if its last statement has. The earlier ones may fail.
	Rollback []string
}

// plainSteps returns the steps of a transaction that ends with COMMIT or ROLLBACK.
func plainSteps(begin ...string) Steps { return Steps{Begin: begin, Rollback: []string{"ROLLBACK"}} }

// A Cleanup keeps what a handler has left on a connection from reaching the connection's next user.
type Cleanup struct {
	// SQL is appended to the COMMIT or the ROLLBACK. It cannot be a statement of its own, because
	// behind a pooler that would reach another session.
	SQL string
	// Discard says that the connection is closed after the transaction.
	Discard bool
}

// A CleanUpFunc returns what must follow a handler's transaction. Its argument says whether the
// handler ran a statement that can change the session.
type CleanUpFunc func(changedSession bool) Cleanup

// DiscardIfChanged is the [CleanUpFunc] for a driver that cannot reset a session.
func DiscardIfChanged(changedSession bool) Cleanup { return Cleanup{Discard: changedSession} }

// A Tx is one transaction, of the store itself or of a handler.
type Tx struct {
	// Steps may be replaced before the transaction runs.
	Steps Steps
	// Unlock may be set while the transaction runs. It is a statement that runs after the end of the
	// transaction, to release locks that belong to the session.
	Unlock string
	// ChangedSession may be set while the transaction runs. It says that a handler may have left
	// something on the connection.
	ChangedSession bool

	priority Priority
	short    bool        // see [DB.WriteAtomically]
	queue    string      // whose share of the transaction slots it takes; empty for the store's own
	cleanUp  CleanUpFunc // nil if nothing needs to follow it

	started time.Time // when the current try asked for a connection
	conn    *sql.Conn
	open    bool // whether the database may have begun it, and has not committed it
}

// Conn returns the connection of a running transaction.
func (tx *Tx) Conn() *sql.Conn { return tx.conn }

// connect starts a try of the transaction by taking a connection. If it succeeds, call release.
func (tx *Tx) connect(ctx context.Context, pool *sql.DB) (err error) {
	tx.started = time.Now()
	tx.open = false
	tx.conn, err = pool.Conn(ctx)
	return err
}

// execAll runs statements until one fails.
func (tx *Tx) execAll(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := tx.conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// execDetached runs a statement even if ctx has ended.
func (tx *Tx) execDetached(ctx context.Context, statement string) error {
	ctx, cancel := Detach(ctx)
	defer cancel()
	return tx.execAll(ctx, statement)
}

func (tx *Tx) cleanup() Cleanup {
	if tx.cleanUp == nil {
		return Cleanup{}
	}
	return tx.cleanUp(tx.ChangedSession)
}

// finish rolls the transaction back if it is still open, and releases the locks of its session.
func (tx *Tx) finish(ctx context.Context) error {
	var err error
	if tx.open {
		for _, statement := range tx.Steps.Rollback {
			err = tx.execDetached(ctx, statement+tx.cleanup().SQL)
		}
	}
	if err == nil && tx.Unlock != "" {
		err = tx.execDetached(ctx, tx.Unlock)
	}
	return err
}

// release returns the connection of tx to its pool. It closes the connection instead if the cleanup
// asks for that, or if finishErr says that the connection could not be brought back to its old state.
func (c *connections) release(tx *Tx, finishErr error) {
	if finishErr != nil || tx.cleanup().Discard {
		discard(tx.conn, c.disconnect)
		return
	}
	_ = tx.conn.Close() // It fails only if the driver has closed the connection.
}

// tryRemoteTx makes one try of a transaction on a database that is reached over a network.
func (c *connections) tryRemoteTx(
	ctx context.Context, tx *Tx, fn func(Runner) error, commit func(context.Context, *Tx) error,
) error {
	if err := tx.connect(ctx, c.main); err != nil {
		return err
	}
	defer func() { c.release(tx, tx.finish(ctx)) }()

	tx.open = true // The database may begin the transaction even if we get an error.
	if err := tx.execAll(ctx, tx.Steps.Begin...); err != nil {
		return err
	}
	if err := fn(c.runner(ctx, tx.conn)); err != nil {
		return err
	}

	// Never repeat a commit: a server answers a COMMIT outside a transaction with success.
	commitCtx, cancel := Detach(ctx)
	defer cancel()
	if err := commit(commitCtx, tx); err != nil {
		return NoRetry(c.dialect.Errors.Explain(err))
	}
	tx.open = false
	return nil
}

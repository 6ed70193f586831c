// Package handlertx gives a handler its [driver.Tx], on a connection whose transaction is already open.
//
// It keeps the handler's writes inside that transaction. It refuses statements that would end the
// transaction, notices when the database has ended it, and takes the connection back from a handler
// that does not return. Package completer begins and commits the transaction.
package handlertx

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/order"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
	"github.com/qgen-go/qgen/runtime/internal/sqltext"
)

// A Dialect holds what differs between databases for the statements of a handler.
type Dialect struct {
	Syntax sqltext.Syntax
	// HasEnded reports whether the transaction on conn is gone, after a statement in it has failed.
	// It is nil for a database that refuses all further statements by itself.
	HasEnded func(ctx context.Context, conn *sql.Conn) bool
	// NeedsOwnTx, if set, reports whether a read or a write of rows would go wrong in a group on this
	// database. Any other kind of statement is never allowed in a group.
	NeedsOwnTx func(sqltext.Summary) bool
}

// A Runner runs the handlers of one store.
type Runner struct {
	Dialect  Dialect
	Errors   *sqldb.Errors
	Messages *queue.Table  // where a handler's sends go
	Order    *order.Tables // where they go if they are published or ordered
	// Pool is the application's own view of the database. A Tx binds arguments in the same way.
	Pool *sqlx.DB
}

// A CommitPolicy says what happens to a handler's statement that may end the transaction.
type CommitPolicy int

const (
	// Refuse fails the statement. The handler may go on.
	Refuse CommitPolicy = iota
	// Stop fails the statement and all later ones, and sets [Result.NeedsProtection].
	Stop
	// Allow sends the statement, because the server refuses whatever would end this transaction.
	Allow
)

// Options describe the transaction that a handler runs in.
type Options struct {
	Conn *sql.Conn
	// Execer, if set, runs the statements that return no rows, in place of Conn.
	Execer sqlx.ExecerContext
	// Route is the route of the handler's sends.
	Route driver.Route
	// InGroup says that other handlers share the transaction.
	InGroup      bool
	CommitPolicy CommitPolicy
}

// A Result says what a handler has done to its transaction.
type Result struct {
	// Used says that at least one call has reached the connection.
	Used bool
	// ChangedSession says that a statement may have left something on the connection.
	ChangedSession bool
	// NeedsProtection says that the handler was stopped under the policy [Stop].
	NeedsProtection bool
	// NeedsOwnTx says that the handler was stopped at a statement that is not allowed in a group.
	NeedsOwnTx bool
	// CannotShare says that the handler has tried such a statement, whether or not it was in a group.
	CannotShare bool
	// Lanes are the lanes that it has sent to.
	Lanes []string

	// These are errors of its statements, even if the handler has ignored them.
	FirstError error // the likely cause of any later ones
	Transient  error // the last that another try may not meet, such as a deadlock
	Outage     error // the first for which the server is to blame
}

// Run calls work with a Tx, which fails every call once Run has returned. Run returns the error of
// work, or else an error if the database has ended the transaction.
func (r *Runner) Run(ctx context.Context, o Options, work func(driver.Tx) error) (result Result, err error) {
	tx := newTx(r, o)
	defer func() { // This also takes the connection back if work panics.
		var ended error
		result, ended = tx.guard.close(ctx)
		if err == nil {
			err = ended
		}
	}()
	return Result{}, work(tx)
}

// RolledBack returns an error that says that the database has ended a transaction after cause.
func RolledBack(cause error) error { return fmt.Errorf("%w, after: %w", driver.ErrRolledBack, cause) }

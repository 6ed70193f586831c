package sqlstore

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/internal/sqltext"
)

// A Dialect is what differs between databases.
type Dialect struct {
	Driver string        // a name by which sqlx knows the style of Placeholders
	Now    string        // an expression for the time
	Poll   time.Duration // how often an idle consumer looks for messages from other processes

	Migrations   []Migration
	Migrated     string // a query that counts the tables called qgen_migrations
	Lock, Unlock string // if set, go around a migration; Lock is a query for 1

	Begin        string   // a handler's transaction
	BeginOwn     []string // one of the store's own
	Commit       string
	Reset        string // if set, runs after each transaction, to undo what began it
	SingleWriter bool   // whether a transaction keeps out every other write
	// Collects says that a transaction only collects its writes, and runs them on Commit. Such a
	// database also takes no more than 100 arguments in a statement.
	Collects bool
	// BeginWith, if set, sends Begin and a statement in one round trip, and returns the rows that changed.
	BeginWith func(ctx context.Context, conn *sql.Conn, query string, args []any) (int64, error)
	// Sound, if set, reports without a round trip that the transaction can take a bare COMMIT.
	Sound func(*sql.Conn) bool
	// ProtectedSteps, if set, returns the steps of a transaction in which the server itself refuses each
	// statement that would end it. With ProtectAll, each handler outside a group gets one. Otherwise a
	// queue does from the first time that its handler runs a statement which may commit.
	ProtectedSteps func() Steps
	ProtectAll     bool
	// CheckServer, if set, is called for each new lease connection. Its error needs a person.
	CheckServer func(context.Context, *sql.Conn) error
	Syntax      sqltext.Syntax
	// CleanUp, if set, says what follows a handler's transaction. Its argument is whether a statement
	// was seen that can change the session.
	CleanUp func(changedSession bool) Cleanup
	// Disconnect, if set, closes a driver's connection that database/sql would only return to another pool.
	Disconnect func(driverConn any)
	// Qualifier, if set, is the quoted schema of qgen's tables, with a dot. Locate, if set, is a query for it.
	Qualifier, Locate string
	// TryLockKey, if set, ends a SELECT without a table. That then has a row only if it can lock its
	// argument, a short name, without waiting. UnlockKey is needed if the transaction's end does not unlock it.
	TryLockKey, UnlockKey string

	IfNew    string // ends an INSERT so that it skips a row whose key exists
	OrUpdate string // ends an INSERT so that the assignments after it apply to a row whose {key} exists
	Notify   string // if set, wraps an INSERT of messages (%s) to announce their lane (?)
	// Lease leases due messages and returns them: see [LeaseSet]. A database without RETURNING
	// has LockDue in its place, which only selects them.
	Lease, LockDue string
	// Update and Delete start a statement on messages that are named by seq.
	Update, Delete string
	// ClaimAll, if set, inserts [ClaimColumns] in the order given, and returns the keys that were
	// new. Its arguments are the scope, the queue, and an array for each of the other columns.
	ClaimAll string
	// ClaimsByKey is the table of claims, and DeleteClaims starts a DELETE, for rows that are named by key.
	ClaimsByKey, DeleteClaims string
	// SharesSnapshot says that a plain SELECT in a group would see rows as they were before the
	// handler took its locks, and that no error would tell.
	SharesSnapshot bool
	// KeepsPrepared says that the driver itself prepares a statement only once.
	KeepsPrepared bool
	// Replan, if set, is a first argument that has the driver plan a statement anew. A table can
	// grow a thousandfold in seconds, and a plan that was kept from before would scan it.
	Replan any

	// Cause, if set, returns the cause of an error from the driver. Advice returns how to cure one, or nothing.
	Cause  func(error) Cause
	Advice func(error) string
	// Transient reports an error that says only "not now", such as a deadlock or a locked file.
	Transient func(error) bool
	// Duplicate, for a database without IfNew, reports that an INSERT found its key taken.
	Duplicate func(error) bool
	// Ended reports whether the transaction is gone, after a statement in it has failed. It is nil
	// if the database refuses further statements by itself.
	Ended func(context.Context, *sql.Conn) bool
	// Refused, if set, reports an error of Commit after which nothing was committed.
	Refused func(error) bool
}

// expand finishes one of the store's own statements. They are written with ? for arguments, {now}
// for the time, {if new} for IfNew and {qualifier} for Qualifier.
func (d *Dialect) expand(query string) string {
	if !strings.ContainsAny(query, "{?") {
		return query
	}
	query = strings.ReplaceAll(query, "{now}", d.Now)
	query = strings.Replace(query, "{if new}", d.IfNew, 1)
	query = sqlx.Rebind(sqlx.BindType(d.Driver), query)
	return strings.Replace(query, "{qualifier}", d.Qualifier, 1) // last, as a name can hold any character
}

func (d *Dialect) orUpdate(key string) string { return strings.Replace(d.OrUpdate, "{key}", key, 1) }

// maxList is how long a statement's list of arguments may be.
func (d *Dialect) maxList() int {
	if d.Collects {
		return MaxList
	}
	return 500
}

// anew puts Replan before the arguments of a statement.
func (d *Dialect) anew(args ...any) []any {
	if d.Replan == nil {
		return args
	}
	return append([]any{d.Replan}, args...)
}

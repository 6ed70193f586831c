package main

import (
	"context"
	"database/sql"
	"errors"

	"gorm.io/gorm"

	"github.com/qgen-go/qgen/runtime"
)

// InTx returns a session of db whose statements run in a handler's transaction. It keeps the settings,
// callbacks and model cache of db, and does not change db. The session is valid until the handler returns.
func InTx(ctx context.Context, db *gorm.DB, tx runtime.Tx) *gorm.DB {
	// Setting Context gives the session a Statement of its own. Without that, the assignment below
	// would change db for every goroutine.
	session := db.Session(&gorm.Session{Context: ctx, NewDB: true, SkipDefaultTransaction: true})
	session.Statement.ConnPool = &gormTx{tx: tx}
	return session
}

var (
	errEndTx       = errors.New("a handler cannot end its transaction; return nil to commit, or an error to roll back")
	errPrepareStmt = errors.New("a handler cannot use gorm.Session{PrepareStmt: true}, " +
		"as GORM shares those statements with other connections")
)

// A gormTx makes a handler's transaction look like a [gorm.Tx], so that GORM knows that it is already in a
// transaction. GORM then uses a savepoint for DB.Transaction, and never falls back to its connection pool.
// GORM needs a pointer to it.
type gormTx struct {
	tx runtime.Tx
}

var _ gorm.Tx = (*gormTx)(nil)

func (g *gormTx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return g.tx.ExecContext(ctx, query, args...)
}

func (g *gormTx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return g.tx.QueryContext(ctx, query, args...)
}

func (g *gormTx) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return g.tx.QueryRowContext(ctx, query, args...)
}

// Commit fails, as only the runtime ends the transaction.
func (*gormTx) Commit() error { return errEndTx }

// Rollback fails, as only the runtime ends the transaction.
func (*gormTx) Rollback() error { return errEndTx }

// PrepareContext fails. GORM calls it only to fill its cache of statements, which outlives the transaction.
func (*gormTx) PrepareContext(context.Context, string) (*sql.Stmt, error) { return nil, errPrepareStmt }

// StmtContext is called for a statement from GORM's cache, which would run outside the transaction.
// It cannot return an error, so it panics, and the runtime takes that as a failed attempt.
func (*gormTx) StmtContext(context.Context, *sql.Stmt) *sql.Stmt { panic(errPrepareStmt) }

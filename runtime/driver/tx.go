package driver

import (
	"context"
	"database/sql"

	"github.com/jmoiron/sqlx"
)

// A Tx is a transaction as a handler sees it. It cannot commit or roll back. Once the transaction
// has ended, for whatever reason, every call fails, also on the statements that it prepared.
type Tx interface {
	Sender
	sqlx.ExtContext // ExecContext, QueryContext, QueryxContext, QueryRowxContext, Rebind, …

	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	GetContext(ctx context.Context, dest any, query string, args ...any) error
	SelectContext(ctx context.Context, dest any, query string, args ...any) error
	NamedExecContext(ctx context.Context, query string, arg any) (sql.Result, error)
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	PreparexContext(ctx context.Context, query string) (*sqlx.Stmt, error)
	PrepareNamedContext(ctx context.Context, query string) (*sqlx.NamedStmt, error)
}

// An Outliver is a [Tx] that can go on after a handler's context has ended. Delivery.Commit needs
// that: its function runs statements with that context, and records an effect that has happened.
type Outliver interface {
	// Outlive makes every later call on the Tx ignore the end of its own context, if handler has
	// ended by then. It is called before any other method.
	Outlive(handler context.Context)
}

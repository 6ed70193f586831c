package driver

import (
	"context"
	"database/sql"

	"github.com/jmoiron/sqlx"
)

// A Tx is a transaction as a handler sees it. It must refuse to commit or roll back, because the store does that
// when the handler returns. Once the transaction has ended, for whatever reason, every call must fail. So must
// every call on a statement that the Tx prepared.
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

// An Outliver is a [Tx] that stays usable after the handler's context has ended. Delivery.Commit needs this: it
// records an effect that has already happened, so it must succeed even after a timeout, and its function runs
// statements with the handler's context.
type Outliver interface {
	// Outlive gives the Tx the handler's context. Each later call on the Tx must ignore the end of its own
	// context, but only if handler has ended by then. The runtime calls Outlive before any other method.
	Outlive(handler context.Context)
}

package queue

import (
	"context"
	"database/sql"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// An ExecFunc runs finished SQL in some transaction.
type ExecFunc func(ctx context.Context, query string, args ...any) (sql.Result, error)

// A Tx runs finished SQL in a transaction, which need not be one of package sql.
type Tx struct {
	Exec ExecFunc
	// Each runs a query. It scans each row into dest, and then calls onRow.
	Each func(ctx context.Context, query string, args, dest []any, onRow func()) error
	// Conn identifies a transaction that goroutines may share. Otherwise it is nil.
	Conn sqldb.Conn
	// Announcements is set if the transaction is a send's own. If it is nil, each insert announces its lane.
	Announcements *Announcements
}

// TxOf returns the [Tx] for a transaction of package sql.
func TxOf(conn sqldb.Conn) Tx {
	each := func(ctx context.Context, query string, args, dest []any, onRow func()) error {
		return sqldb.EachRow(ctx, conn, query, args, dest, onRow)
	}
	return Tx{Exec: conn.ExecContext, Each: each, Conn: conn}
}

// withFreshPlans returns the [Tx] of r, none of whose statements runs with a cached plan. An application's transaction
// cannot have that, since it may belong to another driver.
func withFreshPlans(r sqldb.Runner) Tx {
	plain := TxOf(r.Conn)
	return Tx{
		Exec: func(ctx context.Context, query string, args ...any) (sql.Result, error) {
			return plain.Exec(ctx, query, r.WithFreshPlan(args...)...)
		},
		Each: func(ctx context.Context, query string, args, dest []any, onRow func()) error {
			return plain.Each(ctx, query, r.WithFreshPlan(args...), dest, onRow)
		},
	}
}

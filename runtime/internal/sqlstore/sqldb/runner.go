package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strings"
)

// A Conn is a pool or a single connection.
type Conn interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// A Runner runs the store's own statements, which are written as [Dialect] describes. It is valid
// until the function that it was passed to returns.
type Runner struct {
	Context context.Context
	Conn    Conn
	Dialect *Dialect
}

// Exec runs a statement.
func (r Runner) Exec(query string, args ...any) error {
	_, err := r.exec(query, args)
	return err
}

// Change runs a statement, and reports whether it changed a row.
func (r Runner) Change(query string, args ...any) (bool, error) {
	result, err := r.exec(query, args)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

func (r Runner) exec(query string, args []any) (sql.Result, error) {
	result, err := r.Conn.ExecContext(r.Context, r.Dialect.Expand(query), args...)
	if r.Dialect.Errors.IsDuplicate(err) && strings.HasSuffix(query, "{if new}") {
		return driver.RowsAffected(0), nil
	}
	return result, err
}

// Each runs a query. It scans each row into dest, and then calls onRow.
func (r Runner) Each(query string, args, dest []any, onRow func()) error {
	return EachRow(r.Context, r.Conn, r.Dialect.Expand(query), args, dest, onRow)
}

// EachRow is [Runner.Each] for a query that is already in the database's own SQL.
func EachRow(ctx context.Context, conn Conn, query string, args, dest []any, onRow func()) error {
	rows, err := conn.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // rows.Err reports any failure.

	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		onRow()
	}
	return rows.Err()
}

// First runs a query that has at most one row, and scans that row into dest.
func (r Runner) First(query string, args []any, dest ...any) (found bool, err error) {
	err = r.Each(query, args, dest, func() { found = true })
	return found, err
}

// WithFreshPlan is [Dialect.WithFreshPlan].
func (r Runner) WithFreshPlan(args ...any) []any { return r.Dialect.WithFreshPlan(args...) }

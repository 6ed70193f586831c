package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"reflect"
)

// A viewConn is a database/sql driver whose every connection is the same guarded transaction.
// sqlc's DBTX returns *sql.Rows and *sql.Stmt, which cannot be wrapped, so the guard sits below them.
type viewConn struct{ guard *guard }

func (c viewConn) Connect(context.Context) (driver.Conn, error) { return c, nil }
func (c viewConn) Open(string) (driver.Conn, error)             { return c, nil }
func (c viewConn) Driver() driver.Driver                        { return c }
func (c viewConn) Close() error                                 { return nil }
func (c viewConn) Begin() (driver.Tx, error)                    { return nil, errors.ErrUnsupported }

// CheckNamedValue leaves arguments for the real driver to convert.
func (c viewConn) CheckNamedValue(*driver.NamedValue) error { return nil }

func (c viewConn) Prepare(query string) (driver.Stmt, error) {
	err := c.guard.use(context.Background(), func() {}, func() error { return nil })
	return viewStmt{c.guard, query}, err
}

// A viewStmt keeps only its text, and leaves preparing it to the real driver.
type viewStmt struct {
	guard *guard
	query string
}

func (s viewStmt) Close() error                               { return nil }
func (s viewStmt) NumInput() int                              { return -1 }
func (s viewStmt) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (s viewStmt) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }

func (s viewStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.guard.exec(ctx, s.query, plainArgs(args))
}

func (s viewStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	var r viewRows
	var err error
	r.Cursor, err = s.guard.open(ctx, []string{s.query}, func(ctx context.Context) (func() error, error) {
		rows, err := s.guard.conn.QueryContext(ctx, s.query, plainArgs(args)...) //nolint:rowserrcheck // Next and the closer do
		if err != nil {
			return nil, err
		}
		r.rows = rows
		r.columns, err = rows.ColumnTypes() // fails only if the rows have closed
		return func() error { return errors.Join(rows.Close(), rows.Err()) }, err
	})
	if err != nil {
		return nil, err
	}
	return &r, nil
}

func plainArgs(named []driver.NamedValue) []any {
	args := make([]any, len(named))
	for i, arg := range named {
		if args[i] = arg.Value; arg.Name != "" {
			args[i] = sql.Named(arg.Name, arg.Value)
		}
	}
	return args
}

type viewRows struct {
	*Cursor
	rows    *sql.Rows
	columns []*sql.ColumnType
}

func (r *viewRows) Columns() []string {
	names := make([]string, len(r.columns))
	for i, c := range r.columns {
		names[i] = c.Name()
	}
	return names
}

func (r *viewRows) ColumnTypeDatabaseTypeName(i int) string { return r.columns[i].DatabaseTypeName() }
func (r *viewRows) ColumnTypeScanType(i int) reflect.Type   { return r.columns[i].ScanType() }

func (r *viewRows) Next(dest []driver.Value) error {
	more := false
	err := r.Use(func() error {
		if more = r.rows.Next(); !more {
			return r.rows.Err()
		}
		targets := make([]any, len(dest))
		for i := range dest {
			targets[i] = (*any)(&dest[i])
		}
		return r.rows.Scan(targets...)
	})
	if err == nil && !more {
		return io.EOF
	}
	return err
}

package handlertx

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"reflect"
)

// openView returns a pool whose every connection is the guarded transaction.
func (g *guard) openView() *sql.DB {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.view = sql.OpenDB(viewConn{g})
	if g.closed.Load() {
		_ = g.view.Close() // It has no connection yet, so this cannot fail.
	}
	return g.view
}

// A viewConn is a database/sql driver, connector and connection in one, which runs each statement
// through a guard. A Tx must return *sql.Rows and *sql.Stmt in order to fit sqlc's DBTX. Those types
// cannot be wrapped, so the guard sits below them.
type viewConn struct{ guard *guard }

func (c viewConn) Connect(context.Context) (driver.Conn, error) { return c, nil }
func (c viewConn) Open(string) (driver.Conn, error)             { return c, nil }
func (c viewConn) Driver() driver.Driver                        { return c }
func (c viewConn) Close() error                                 { return nil }
func (c viewConn) Begin() (driver.Tx, error)                    { return nil, errors.ErrUnsupported }

// CheckNamedValue accepts every argument, and leaves it to the real driver to convert.
func (c viewConn) CheckNamedValue(*driver.NamedValue) error { return nil }

// Prepare sends nothing. It only fails if the transaction has ended.
func (c viewConn) Prepare(query string) (driver.Stmt, error) {
	noCall := func() error { return nil }
	noCancel := func() {}
	err := c.guard.use(context.Background(), noCancel, noCall)
	return viewStmt{guard: c.guard, query: query}, err
}

// A viewStmt keeps only the text of a statement, and leaves preparing it to the real driver.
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
	cursor, err := s.guard.openCursor(ctx, []string{s.query}, func(ctx context.Context) (_ CloseFunc, err error) {
		//nolint:rowserrcheck // viewRows.Next and viewRows.closeRows check rows.Err.
		r.rows, err = s.guard.conn.QueryContext(ctx, s.query, plainArgs(args)...)
		if err != nil {
			return nil, err
		}
		r.columns, err = r.rows.ColumnTypes() // It fails only if the rows have been closed.
		return r.closeRows, err
	})
	if err != nil {
		return nil, err
	}
	r.cursor = cursor
	return &r, nil
}

// plainArgs returns the arguments as the handler has passed them.
func plainArgs(named []driver.NamedValue) []any {
	args := make([]any, len(named))
	for i, arg := range named {
		if arg.Name == "" {
			args[i] = arg.Value
		} else {
			args[i] = sql.Named(arg.Name, arg.Value)
		}
	}
	return args
}

// viewRows passes on the rows of the real driver, and reads each through the guard.
type viewRows struct {
	cursor  *Cursor
	rows    *sql.Rows
	columns []*sql.ColumnType
}

func (r *viewRows) Close() error     { return r.cursor.Close() }
func (r *viewRows) closeRows() error { return errors.Join(r.rows.Close(), r.rows.Err()) }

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
	var hasRow bool
	err := r.cursor.Use(func() error {
		hasRow = r.rows.Next()
		if !hasRow {
			return r.rows.Err()
		}
		targets := make([]any, len(dest))
		for i := range dest {
			targets[i] = (*any)(&dest[i])
		}
		return r.rows.Scan(targets...)
	})
	if err == nil && !hasRow {
		return io.EOF
	}
	return err
}

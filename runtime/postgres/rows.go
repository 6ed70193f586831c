package postgres

import (
	"cmp"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/handlertx"
)

// A guardedResult lets a result of pgx be read only while the handler's Tx is open. Reading uses the
// connection, and a handler that the runtime has given up on must not touch one that is back in the pool.
type guardedResult struct {
	cursor *handlertx.Cursor // nil if the query did not start
	err    error             // the first error, after which nothing is read
}

func (r *guardedResult) use(fn func() error) error {
	if r.err == nil {
		r.err = r.cursor.Use(fn)
	}
	return r.err
}

func (r *guardedResult) close() {
	if r.cursor != nil {
		r.err = cmp.Or(r.err, r.cursor.Close())
	}
}

// rows are pgx.Rows that are read through the handler's Tx. Where a method cannot return an error,
// Err returns it later.
type rows struct {
	pgx.Rows // is embedded, as new versions of pgx add methods to the interface
	result   guardedResult
	inBatch  bool // whether the cursor belongs to a batch, which closes it
	tag      pgconn.CommandTag
}

func (r *rows) closeInner() error {
	r.Rows.Close()
	return r.Rows.Err()
}

func (r *rows) Close() {
	_ = r.result.use(func() error {
		err := r.closeInner()
		r.tag = r.Rows.CommandTag()
		return err
	})
	if !r.inBatch {
		r.result.close()
	}
}

func (r *rows) Next() (more bool) {
	err := r.result.use(func() error {
		more = r.Rows.Next()
		return nil
	})
	if err != nil || !more {
		r.Close()
	}
	return more
}

func (r *rows) Scan(dest ...any) error {
	if len(dest) == 1 {
		if scanner, ok := dest[0].(pgx.RowScanner); ok {
			return scanner.ScanRow(r) // It calls methods of r, so inside use it would deadlock.
		}
	}
	return r.result.use(func() error { return r.Rows.Scan(dest...) })
}

func (r *rows) Values() (values []any, err error) {
	err = r.result.use(func() error {
		values, err = r.Rows.Values()
		return err
	})
	return values, err
}

func (r *rows) RawValues() (values [][]byte) {
	_ = r.result.use(func() error {
		for _, v := range r.Rows.RawValues() {
			values = append(values, slices.Clone(v))
		}
		return nil
	})
	return values
}

func (r *rows) FieldDescriptions() (fields []pgconn.FieldDescription) {
	_ = r.result.use(func() error {
		fields = slices.Clone(r.Rows.FieldDescriptions())
		return nil
	})
	return fields
}

func (r *rows) TypeMap() (types *pgtype.Map) {
	_ = r.result.use(func() error {
		types = r.Rows.TypeMap()
		return nil
	})
	return types
}

func (r *rows) Err() error                    { return r.result.err }
func (r *rows) CommandTag() pgconn.CommandTag { return r.tag }

// Conn returns nil, because a handler could commit through the connection.
func (r *rows) Conn() *pgx.Conn { return nil }

// A row is a pgx.Row that scans the first of its rows.
type row struct{ rows pgx.Rows }

func (r row) Scan(dest ...any) error {
	if !r.rows.Next() {
		return cmp.Or(r.rows.Err(), pgx.ErrNoRows)
	}
	err := r.rows.Scan(dest...)
	r.rows.Close()
	return cmp.Or(err, r.rows.Err())
}

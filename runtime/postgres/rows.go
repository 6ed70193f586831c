package postgres

import (
	"cmp"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// A result of pgx reads from the connection, so it is read under the transaction's guard: a
// handler that was given up on must not touch a connection that is back in the pool.
type result struct {
	cursor *sqlstore.Cursor
	err    error // the first, after which nothing is read
}

func (r *result) use(fn func() error) error {
	if r.err == nil {
		r.err = r.cursor.Use(fn)
	}
	return r.err
}

type rows struct {
	result
	pgx.Rows      // embedded, as pgx adds methods to the interface
	inBatch  bool // whose cursor it is
	tag      pgconn.CommandTag
}

func (r *rows) closeInner() error {
	r.Rows.Close()
	return r.Rows.Err()
}

func (r *rows) Close() {
	_ = r.use(func() error {
		defer func() { r.tag = r.Rows.CommandTag() }()
		return r.closeInner()
	})
	if r.cursor != nil && !r.inBatch {
		r.err = cmp.Or(r.err, r.cursor.Close())
	}
}

func (r *rows) Next() (more bool) {
	if err := r.use(func() error { more = r.Rows.Next(); return nil }); err != nil || !more {
		r.Close()
	}
	return more
}

func (r *rows) Scan(dest ...any) error {
	if len(dest) == 1 {
		if scanner, ok := dest[0].(pgx.RowScanner); ok { // it calls back, so not under the guard
			return scanner.ScanRow(r)
		}
	}
	return r.use(func() error { return r.Rows.Scan(dest...) })
}

func (r *rows) Values() (values []any, err error) {
	err = r.use(func() error {
		values, err = r.Rows.Values()
		return err
	})
	return values, err
}

func (r *rows) RawValues() (values [][]byte) {
	_ = r.use(func() error {
		for _, v := range r.Rows.RawValues() {
			values = append(values, slices.Clone(v))
		}
		return nil
	})
	return values
}

func (r *rows) FieldDescriptions() (fields []pgconn.FieldDescription) {
	_ = r.use(func() error { fields = slices.Clone(r.Rows.FieldDescriptions()); return nil })
	return fields
}

func (r *rows) TypeMap() (types *pgtype.Map) {
	_ = r.use(func() error { types = r.Rows.TypeMap(); return nil })
	return types
}

func (r *rows) Err() error                    { return r.err }
func (r *rows) CommandTag() pgconn.CommandTag { return r.tag }

// Conn is nil: with the connection, a handler could commit.
func (r *rows) Conn() *pgx.Conn { return nil }

type row struct{ pgx.Rows }

func (r row) Scan(dest ...any) error {
	if !r.Next() {
		return cmp.Or(r.Err(), pgx.ErrNoRows)
	}
	err := r.Rows.Scan(dest...)
	r.Close()
	return cmp.Or(err, r.Err())
}

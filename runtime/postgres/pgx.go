package postgres

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// A DBTX is a handler's transaction with the methods of pgx. It fits the DBTX that sqlc generates
// for pgx/v5, with :copyfrom and :batch queries too.
type DBTX struct{ tx driver.Tx }

// Pgx returns the runtime.Tx of a handler as pgx would have it. The two are one transaction, and
// neither works once that has ended.
func Pgx(tx driver.Tx) DBTX { return DBTX{tx} }

func (d DBTX) open(ctx context.Context, queries []string, start func(context.Context, *pgx.Conn) (func() error, error)) (*sqlstore.Cursor, error) {
	return sqlstore.OpenRaw(ctx, d.tx, queries, func(ctx context.Context, driverConn any) (func() error, error) {
		conn, ok := driverConn.(*stdlib.Conn)
		if !ok {
			return nil, fmt.Errorf("postgres: Pgx needs a store on pgx, and this one has a %T", driverConn)
		}
		return start(ctx, conn.Conn())
	})
}

// do is open for a call that leaves nothing to read.
func (d DBTX) do(ctx context.Context, query string, call func(context.Context, *pgx.Conn) error) error {
	cursor, err := d.open(ctx, []string{query}, func(ctx context.Context, conn *pgx.Conn) (func() error, error) {
		return func() error { return nil }, call(ctx, conn)
	})
	if err != nil {
		return err
	}
	return cursor.Close()
}

// Exec is [pgx.Conn.Exec].
func (d DBTX) Exec(ctx context.Context, query string, args ...any) (tag pgconn.CommandTag, err error) {
	err = d.do(ctx, query, func(ctx context.Context, conn *pgx.Conn) error {
		tag, err = conn.Exec(ctx, query, args...)
		return err
	})
	return tag, err
}

// CopyFrom is [pgx.Conn.CopyFrom].
func (d DBTX) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, source pgx.CopyFromSource) (n int64, err error) {
	err = d.do(ctx, "", func(ctx context.Context, conn *pgx.Conn) error {
		n, err = conn.CopyFrom(ctx, table, columns, source)
		return err
	})
	return n, err
}

// Query is [pgx.Conn.Query].
func (d DBTX) Query(ctx context.Context, query string, args ...any) (pgx.Rows, error) {
	r := new(rows)
	r.cursor, r.err = d.open(ctx, []string{query}, func(ctx context.Context, conn *pgx.Conn) (_ func() error, err error) {
		r.Rows, err = conn.Query(ctx, query, args...)
		return r.closeInner, err
	})
	return r, r.err
}

// QueryRow is [pgx.Conn.QueryRow].
func (d DBTX) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	r, _ := d.Query(ctx, query, args...) // Scan returns the error
	return row{r}
}

// SendBatch is [pgx.Conn.SendBatch].
func (d DBTX) SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults {
	var queries []string
	for _, q := range b.QueuedQueries {
		queries = append(queries, q.SQL)
	}
	r := new(batch)
	r.cursor, r.err = d.open(ctx, queries, func(ctx context.Context, conn *pgx.Conn) (func() error, error) {
		r.BatchResults = conn.SendBatch(ctx, b)
		return r.BatchResults.Close, nil
	})
	return r
}

type batch struct {
	result
	pgx.BatchResults // embedded, as pgx adds methods to the interface
}

// Tx is nil: a batch cannot begin a transaction here.
func (b *batch) Tx() pgx.Tx { return nil }

func (b *batch) Exec() (tag pgconn.CommandTag, err error) {
	err = b.use(func() error {
		tag, err = b.BatchResults.Exec()
		return err
	})
	return tag, err
}

func (b *batch) Query() (pgx.Rows, error) {
	r := &rows{result: result{cursor: b.cursor}, inBatch: true}
	r.err = b.use(func() (err error) {
		r.Rows, err = b.BatchResults.Query()
		return err
	})
	return r, r.err
}

func (b *batch) QueryRow() pgx.Row {
	r, _ := b.Query() // Scan returns the error
	return row{r}
}

func (b *batch) Close() error {
	if b.cursor != nil {
		b.err = cmp.Or(b.err, b.cursor.Close())
	}
	return b.err
}

package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/handlertx"
)

// A DBTX is a handler's transaction with the methods of pgx. It fits the DBTX that sqlc generates
// for pgx/v5, with :copyfrom and :batch queries too.
type DBTX struct{ tx driver.Tx }

// Pgx returns the runtime.Tx of a handler with the methods of pgx. Both run in the same transaction,
// and neither works once that has ended.
func Pgx(tx driver.Tx) DBTX { return DBTX{tx} }

// A closeFunc closes the result of a query.
type closeFunc = handlertx.CloseFunc

// open calls start with the transaction's pgx connection, unless the Tx refuses one of the queries.
func (d DBTX) open(
	ctx context.Context, queries []string, start func(context.Context, *pgx.Conn) (closeFunc, error),
) (*handlertx.Cursor, error) {
	return handlertx.OpenRaw(ctx, d.tx, queries, func(ctx context.Context, driverConn any) (closeFunc, error) {
		conn, ok := driverConn.(*stdlib.Conn)
		if !ok {
			return nil, fmt.Errorf("postgres: Pgx needs a store on pgx, and this one has a %T", driverConn)
		}
		return start(ctx, conn.Conn())
	})
}

// do is like open, for a call that leaves no result to read.
func (d DBTX) do(ctx context.Context, query string, call func(context.Context, *pgx.Conn) error) error {
	cursor, err := d.open(ctx, []string{query}, func(ctx context.Context, conn *pgx.Conn) (closeFunc, error) {
		nothingToClose := func() error { return nil }
		return nothingToClose, call(ctx, conn)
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
func (d DBTX) CopyFrom(
	ctx context.Context, table pgx.Identifier, columns []string, source pgx.CopyFromSource,
) (n int64, err error) {
	err = d.do(ctx, "", func(ctx context.Context, conn *pgx.Conn) error {
		n, err = conn.CopyFrom(ctx, table, columns, source)
		return err
	})
	return n, err
}

// Query is [pgx.Conn.Query].
func (d DBTX) Query(ctx context.Context, query string, args ...any) (pgx.Rows, error) {
	r := new(rows)
	start := func(ctx context.Context, conn *pgx.Conn) (_ closeFunc, err error) {
		r.Rows, err = conn.Query(ctx, query, args...)
		return r.closeInner, err
	}
	r.result.cursor, r.result.err = d.open(ctx, []string{query}, start)
	return r, r.result.err
}

// QueryRow is [pgx.Conn.QueryRow].
func (d DBTX) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	r, _ := d.Query(ctx, query, args...) // Scan returns any error.
	return row{r}
}

// SendBatch is [pgx.Conn.SendBatch].
func (d DBTX) SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults {
	var queries []string
	for _, q := range b.QueuedQueries {
		queries = append(queries, q.SQL)
	}
	r := new(batch)
	r.result.cursor, r.result.err = d.open(ctx, queries, func(ctx context.Context, conn *pgx.Conn) (closeFunc, error) {
		r.BatchResults = conn.SendBatch(ctx, b)
		return r.BatchResults.Close, nil
	})
	return r
}

// A batch is a pgx.BatchResults that is read through the handler's Tx.
type batch struct {
	pgx.BatchResults // is embedded, as new versions of pgx add methods to the interface
	result           guardedResult
}

// Tx returns nil, as a batch cannot begin a transaction here.
func (b *batch) Tx() pgx.Tx { return nil }

func (b *batch) Exec() (tag pgconn.CommandTag, err error) {
	err = b.result.use(func() error {
		tag, err = b.BatchResults.Exec()
		return err
	})
	return tag, err
}

func (b *batch) Query() (pgx.Rows, error) {
	r := &rows{result: guardedResult{cursor: b.result.cursor}, inBatch: true}
	r.result.err = b.result.use(func() (err error) {
		r.Rows, err = b.BatchResults.Query()
		return err
	})
	return r, r.result.err
}

func (b *batch) QueryRow() pgx.Row {
	r, _ := b.Query() // Scan returns any error.
	return row{r}
}

func (b *batch) Close() error {
	b.result.close()
	return b.result.err
}

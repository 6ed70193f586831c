package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"sync"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A handlerTx is the [driver.Tx] of a handler. Every statement goes through its guard.
type handlerTx struct {
	store *Store
	route driver.Route
	guard guard
	// view makes the values that only database/sql can make: rows and statements.
	view  func() *sqlx.DB
	lanes []string // that were sent to; under the guard's lock
}

func newHandlerTx(s *Store, conn *sql.Conn, route driver.Route) *handlerTx {
	tx := &handlerTx{store: s, route: route, guard: guard{conn: conn, execer: conn, dialect: s.dialect}}
	tx.view = sync.OnceValue(func() *sqlx.DB { return sqlx.NewDb(tx.guard.openView(), s.dialect.Driver) })
	return tx
}

// run calls work, and returns nil if the transaction may be committed.
func (tx *handlerTx) run(ctx context.Context, work func(driver.Tx) error) (err error) {
	defer func() {
		if ended := tx.guard.close(ctx); err == nil {
			err = ended
		}
	}()
	return work(tx)
}

// Outlive implements [driver.Outliver].
func (tx *handlerTx) Outlive(handler context.Context) {
	tx.guard.outlived = handler
	tx.guard.untilClosed, tx.guard.onClose = context.WithCancel(context.Background())
}

func (tx *handlerTx) ringBells() {
	for _, lane := range tx.lanes {
		tx.store.bell.Ring(lane)
	}
}

func (tx *handlerTx) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	tx.guard.mu.Lock()
	if lane := tx.store.lane(tx.route, q.Name); !tx.guard.closed.Load() && !slices.Contains(tx.lanes, lane) {
		tx.lanes = append(tx.lanes, lane)
	}
	tx.guard.mu.Unlock()
	return insert(ctx, tx.store, tx.ExecContext, tx.route, q, batch)
}

func (tx *handlerTx) DriverName() string         { return tx.store.pool.DriverName() }
func (tx *handlerTx) Rebind(query string) string { return tx.store.pool.Rebind(query) }

func (tx *handlerTx) BindNamed(query string, arg any) (string, []any, error) {
	return tx.store.pool.BindNamed(query, arg)
}

func (tx *handlerTx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return tx.guard.exec(tx.guard.outlive(ctx), query, args)
}

func (tx *handlerTx) NamedExecContext(ctx context.Context, query string, arg any) (sql.Result, error) {
	return sqlx.NamedExecContext(ctx, tx, query, arg)
}

func (tx *handlerTx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return tx.view().QueryContext(tx.guard.outlive(ctx), query, args...)
}

func (tx *handlerTx) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return tx.view().QueryRowContext(tx.guard.outlive(ctx), query, args...)
}

func (tx *handlerTx) QueryxContext(ctx context.Context, query string, args ...any) (*sqlx.Rows, error) {
	return tx.view().QueryxContext(tx.guard.outlive(ctx), query, args...)
}

func (tx *handlerTx) QueryRowxContext(ctx context.Context, query string, args ...any) *sqlx.Row {
	return tx.view().QueryRowxContext(tx.guard.outlive(ctx), query, args...)
}

func (tx *handlerTx) GetContext(ctx context.Context, dest any, query string, args ...any) error {
	return tx.view().GetContext(tx.guard.outlive(ctx), dest, query, args...)
}

func (tx *handlerTx) SelectContext(ctx context.Context, dest any, query string, args ...any) error {
	return tx.view().SelectContext(tx.guard.outlive(ctx), dest, query, args...)
}

func (tx *handlerTx) PrepareContext(ctx context.Context, query string) (*sql.Stmt, error) {
	return tx.view().PrepareContext(tx.guard.outlive(ctx), query)
}

func (tx *handlerTx) PreparexContext(ctx context.Context, query string) (*sqlx.Stmt, error) {
	return tx.view().PreparexContext(tx.guard.outlive(ctx), query)
}

func (tx *handlerTx) PrepareNamedContext(ctx context.Context, query string) (*sqlx.NamedStmt, error) {
	return tx.view().PrepareNamedContext(tx.guard.outlive(ctx), query)
}

// OpenRaw lets an adapter run queries on the driver's own connection, under the guard of a
// handler's tx. The function start returns what closes their result.
func OpenRaw(ctx context.Context, tx driver.Tx, queries []string, start func(ctx context.Context, driverConn any) (func() error, error)) (*Cursor, error) {
	handler, ok := tx.(*handlerTx)
	if !ok {
		return nil, fmt.Errorf("qgen: a %T is not the Tx of a handler", tx)
	}
	ctx = handler.guard.outlive(ctx)
	return handler.guard.open(ctx, queries, func(ctx context.Context) (closeResult func() error, err error) {
		err = handler.guard.conn.Raw(func(conn any) error {
			closeResult, err = start(ctx, conn)
			return err
		})
		return closeResult, err
	})
}

package handlertx

import (
	"context"
	"database/sql"
	"sync"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/order"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
)

// A tx implements [driver.Tx], [driver.Outliver], [driver.AtomicSender], [driver.Canceller], [driver.DelayKeeper]
// and [driver.HeaderKeeper]. Every statement goes through its guard.
type tx struct {
	runner *Runner
	route  driver.Route
	guard  guard

	viewOnce sync.Once
	viewDB   *sqlx.DB // see [tx.view]
}

func newTx(r *Runner, o Options) *tx {
	t := &tx{runner: r, route: o.Route}
	t.guard = guard{
		conn:         o.Conn,
		execer:       o.Execer,
		dialect:      &r.Dialect,
		errors:       r.Errors,
		inGroup:      o.InGroup,
		commitPolicy: o.CommitPolicy,
	}
	if o.Execer == nil {
		t.guard.execer = o.Conn
	}
	return t
}

// view returns a pool whose every connection is this transaction. It makes the values that only
// database/sql can make: rows and prepared statements. A handler that only writes never needs it.
func (t *tx) view() *sqlx.DB {
	t.viewOnce.Do(func() { t.viewDB = sqlx.NewDb(t.guard.openView(), t.DriverName()) })
	return t.viewDB
}

func (t *tx) Outlive(handler context.Context) { t.guard.outlive(handler) }

func (t *tx) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	messages := t.runner.Messages
	t.guard.recordSend(messages.Lane(t.route, q.Name))
	return messages.InsertIn(ctx, queue.TxOf(t), t.route, q, batch)
}

func (t *tx) SendAll(ctx context.Context, batches []driver.Batch) error {
	lanes, err := t.runner.Order.SendIn(ctx, order.TxOf(t), t.route, batches)
	for _, lane := range lanes {
		t.guard.recordSend(lane)
	}
	return err
}

func (t *tx) Cancel(ctx context.Context, q driver.Queue, key string) (bool, error) {
	return t.runner.Messages.CancelIn(ctx, queue.TxOf(t), t.route, q, key)
}

func (t *tx) KeepsHeaders()    {}
func (t *tx) KeepsLongDelays() {}

func (t *tx) DriverName() string         { return t.runner.Pool.DriverName() }
func (t *tx) Rebind(query string) string { return t.runner.Pool.Rebind(query) }

func (t *tx) BindNamed(query string, arg any) (string, []any, error) {
	return t.runner.Pool.BindNamed(query, arg)
}

func (t *tx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return t.guard.exec(t.guard.callContext(ctx), query, args)
}

func (t *tx) NamedExecContext(ctx context.Context, query string, arg any) (sql.Result, error) {
	return sqlx.NamedExecContext(ctx, t, query, arg)
}

func (t *tx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return t.view().QueryContext(t.guard.callContext(ctx), query, args...)
}

func (t *tx) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return t.view().QueryRowContext(t.guard.callContext(ctx), query, args...)
}

func (t *tx) QueryxContext(ctx context.Context, query string, args ...any) (*sqlx.Rows, error) {
	return t.view().QueryxContext(t.guard.callContext(ctx), query, args...)
}

func (t *tx) QueryRowxContext(ctx context.Context, query string, args ...any) *sqlx.Row {
	return t.view().QueryRowxContext(t.guard.callContext(ctx), query, args...)
}

func (t *tx) GetContext(ctx context.Context, dest any, query string, args ...any) error {
	return t.view().GetContext(t.guard.callContext(ctx), dest, query, args...)
}

func (t *tx) SelectContext(ctx context.Context, dest any, query string, args ...any) error {
	return t.view().SelectContext(t.guard.callContext(ctx), dest, query, args...)
}

func (t *tx) PrepareContext(ctx context.Context, query string) (*sql.Stmt, error) {
	return t.view().PrepareContext(t.guard.callContext(ctx), query)
}

func (t *tx) PreparexContext(ctx context.Context, query string) (*sqlx.Stmt, error) {
	return t.view().PreparexContext(t.guard.callContext(ctx), query)
}

func (t *tx) PrepareNamedContext(ctx context.Context, query string) (*sqlx.NamedStmt, error) {
	return t.view().PrepareNamedContext(t.guard.callContext(ctx), query)
}

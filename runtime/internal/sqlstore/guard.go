package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/qgen-go/qgen/runtime/driver"
)

var errTxClosed = errors.New("qgen: the handler's transaction is over")

// A guard stands between a handler and its connection. SQLite and MySQL roll a transaction back
// after some errors, and then commit each later statement by itself, without the claim. So the
// guard sees every error, and asks whether the transaction is still there before it goes on.
type guard struct {
	conn    *sql.Conn
	dialect *Dialect

	closed    atomic.Bool
	interrupt atomic.Pointer[context.CancelFunc] // of the call in progress

	mu      sync.Mutex
	suspect error // the last failure, until the transaction is known to have survived it
	ended   error
	rows    map[*viewRows]struct{}
	view    *sql.DB
}

// use calls fn if the transaction is alive, and notes its error. The handler's context can be any,
// so cancel is how close gets the connection back.
func (g *guard) use(ctx context.Context, cancel context.CancelFunc, fn func() error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.interrupt.Store(&cancel)
	defer g.interrupt.Store(nil)
	if g.closed.Load() {
		return errTxClosed
	}
	if err := g.check(ctx); err != nil {
		return err
	}
	err := fn()
	if err != nil {
		g.suspect = err
	}
	return err
}

// check returns an error if the transaction has ended.
func (g *guard) check(ctx context.Context) error {
	if g.suspect != nil && g.ended == nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statementTimeout)
		defer cancel()
		if g.dialect.Ended(ctx, g.conn) {
			g.ended = fmt.Errorf("%w, after: %w", driver.ErrRolledBack, g.suspect)
		}
	}
	g.suspect = nil
	return g.ended
}

func (g *guard) exec(ctx context.Context, query string, args []any) (result sql.Result, err error) {
	if err := g.dialect.refuseControl(query); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err = g.use(ctx, cancel, func() error {
		result, err = g.conn.ExecContext(ctx, query, args...)
		return err
	})
	return result, err
}

func (g *guard) query(ctx context.Context, query string, args []any) (*viewRows, error) {
	if err := g.dialect.refuseControl(query); err != nil {
		return nil, err
	}
	r := &viewRows{guard: g}
	r.ctx, r.cancel = context.WithCancel(ctx)
	err := g.use(ctx, r.cancel, func() (err error) {
		if r.rows, err = g.conn.QueryContext(r.ctx, query, args...); err != nil { //nolint:rowserrcheck // viewRows.Next does
			return err
		}
		g.rows[r] = struct{}{}
		r.columns, err = r.rows.ColumnTypes()
		return err
	})
	if err != nil {
		r.cancel()
		return nil, err
	}
	return r, nil
}

// closeRows needs g.mu.
func (g *guard) closeRows(r *viewRows) error {
	if _, open := g.rows[r]; !open {
		return nil
	}
	delete(g.rows, r)
	defer r.cancel()
	err := errors.Join(r.rows.Close(), r.rows.Err())
	if err != nil {
		g.suspect = err
	}
	return err
}

func (g *guard) openView() *sql.DB {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.view, g.rows = sql.OpenDB(viewConn{g}), map[*viewRows]struct{}{}
	if g.closed.Load() {
		_ = g.view.Close() // it has no connection yet
	}
	return g.view
}

// close takes the connection back, also from a handler that is still running, and returns an error
// if the transaction has ended.
func (g *guard) close(ctx context.Context) error {
	g.closed.Store(true)
	if cancel := g.interrupt.Load(); cancel != nil {
		(*cancel)()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for r := range g.rows {
		_ = g.closeRows(r) // noted for check
	}
	if g.view != nil {
		_ = g.view.Close() // closing a viewConn does nothing
	}
	return g.check(ctx)
}

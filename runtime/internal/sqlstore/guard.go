package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
)

var errTxClosed = errors.New("qgen: the handler's transaction is over")

// A guard stands between a handler and its connection. SQLite and MySQL roll a transaction back
// after some errors, and then commit each later statement by itself, without the claim. So the
// guard sees every error, and asks whether the transaction is still there before it goes on.
type guard struct {
	conn    *sql.Conn
	execer  sqlx.ExecerContext // conn, or a group's statements on it
	dialect *Dialect

	inGroup   bool
	protected bool // whether the transaction is one of [Dialect.ProtectedSteps]
	// These are set by [handlerTx.Outlive].
	outlived, untilClosed context.Context
	onClose               context.CancelFunc

	closed          atomic.Bool
	needsProtection atomic.Bool
	changedSession  atomic.Bool                        // whether a statement may have left something on the connection
	unfit           atomic.Bool                        // for its group
	interrupt       atomic.Pointer[context.CancelFunc] // of the call in progress

	mu        sync.Mutex
	used      bool  // whether any call has reached the connection
	failure   error // the first, which is the likely cause of the others
	transient error // a failure that says only "not now"
	cancelled bool  // whether the context of a call has ended during it
	outage    error // a failure for which the server is to blame
	suspect   error // the last failure, until the transaction is known to have survived it
	ended     error
	cursors   map[*Cursor]struct{}
	view      *sql.DB
}

func rolledBack(cause error) error { return fmt.Errorf("%w, after: %w", driver.ErrRolledBack, cause) }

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
	g.used = true
	return g.note(fn())
}

func (g *guard) note(err error) error {
	if err == nil {
		return nil
	}
	err = g.dialect.withAdvice(err)
	// A driver closes its connection when a statement's context ends, and that is no outage.
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		g.cancelled = true
	}
	if !g.cancelled && g.dialect.causeOf(err).isOutage() {
		g.outage = cmp.Or(g.outage, err)
	}
	g.failure, g.suspect = cmp.Or(g.failure, err), err
	if g.dialect.Transient(err) {
		g.transient = err
	}
	return err
}

// check returns an error if the transaction has ended.
func (g *guard) check(ctx context.Context) error {
	if g.suspect != nil && g.ended == nil && g.dialect.Ended != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statementTimeout)
		defer cancel()
		if g.dialect.Ended(ctx, g.conn) {
			g.ended = rolledBack(g.suspect)
		}
	}
	g.suspect = nil
	return g.ended
}

// errUnfit stops a handler in a group, which then runs again alone.
var errUnfit = errors.New("qgen: this statement cannot share a transaction with other handlers; " +
	"the handler will run again in its own")

// errNeedsProtection stops a handler, which then runs again in a transaction of [Dialect.ProtectedSteps].
var errNeedsProtection = errors.New("qgen: this statement could commit; " +
	"the handler will run again in a transaction in which the server refuses that")

// ControlAdvice ends the error for a statement that would end a handler's transaction.
const ControlAdvice = "which would part its writes from the claim; return nil to commit, or an error to roll back"

// admit returns an error for SQL that must not reach the connection. It catches a mistake, such as
// a pasted script with its own COMMIT; a handler is trusted code.
func (g *guard) admit(query string) error {
	summary := g.dialect.Syntax.Summarize(query)
	if word := cmp.Or(summary.Control, summary.MayCommit); word != "" && g.dialect.ProtectedSteps == nil {
		return fmt.Errorf("qgen: a handler cannot run %s, %s", word, ControlAdvice)
	}
	// Anything but reads and writes of rows could reach the other handlers of a group.
	reachesOthers := summary.NotOnlyRows || summary.ChangesSession || summary.SnapshotRead && g.dialect.SharesSnapshot
	if g.inGroup && (reachesOthers || g.unfit.Load()) {
		g.unfit.Store(true)
		return errUnfit
	}
	if g.dialect.ProtectedSteps != nil && !g.protected && (summary.MayCommit != "" || g.needsProtection.Load()) {
		g.needsProtection.Store(true)
		return errNeedsProtection
	}
	if summary.ChangesSession {
		g.changedSession.Store(true)
	}
	return nil
}

// outlive returns a context that ends with ctx, unless the context that was passed to
// [handlerTx.Outlive] has ended by then.
func (g *guard) outlive(ctx context.Context) context.Context {
	if g.outlived == nil || ctx.Done() == nil {
		return ctx
	}
	detached, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	end := func() {
		if g.outlived.Err() == nil {
			cancel(context.Cause(ctx))
		}
	}
	if ctx.Err() != nil {
		end()
	}
	stop := context.AfterFunc(ctx, end)
	context.AfterFunc(g.untilClosed, func() { stop() })
	return detached
}

func (g *guard) exec(ctx context.Context, query string, args []any) (result sql.Result, err error) {
	if err := g.admit(query); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err = g.use(ctx, cancel, func() error {
		result, err = g.execer.ExecContext(ctx, query, args...)
		return err
	})
	return result, err
}

// A Cursor is a result that is still being read. The guard closes it with the transaction.
type Cursor struct {
	guard  *guard
	ctx    context.Context
	cancel context.CancelFunc
	close  func() error
}

// open calls start, which runs queries and returns what closes their result.
func (g *guard) open(ctx context.Context, queries []string, start func(context.Context) (func() error, error)) (*Cursor, error) {
	for _, query := range queries {
		if err := g.admit(query); err != nil {
			return nil, err
		}
	}
	c := &Cursor{guard: g}
	c.ctx, c.cancel = context.WithCancel(ctx)
	err := c.Use(func() (err error) {
		if c.close, err = start(c.ctx); err == nil {
			if g.cursors == nil {
				g.cursors = map[*Cursor]struct{}{}
			}
			g.cursors[c] = struct{}{}
		}
		return err
	})
	if err != nil {
		c.cancel()
		return nil, err
	}
	return c, nil
}

// Use calls fn, which reads the result, if the transaction is alive.
func (c *Cursor) Use(fn func() error) error { return c.guard.use(c.ctx, c.cancel, fn) }

// Close closes the result, unless it is closed already.
func (c *Cursor) Close() error {
	c.guard.mu.Lock()
	defer c.guard.mu.Unlock()
	return c.closeLocked()
}

func (c *Cursor) closeLocked() error {
	if _, open := c.guard.cursors[c]; !open {
		return nil
	}
	delete(c.guard.cursors, c)
	defer c.cancel()
	return c.guard.note(c.close())
}

func (g *guard) openView() *sql.DB {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.view = sql.OpenDB(viewConn{g})
	if g.closed.Load() {
		_ = g.view.Close() // it has no connection yet
	}
	return g.view
}

// close takes the connection back, also from a handler that is still running, and returns an error
// if the transaction has ended.
func (g *guard) close(ctx context.Context) error {
	g.closed.Store(true)
	if g.onClose != nil {
		g.onClose()
	}
	if cancel := g.interrupt.Load(); cancel != nil {
		(*cancel)()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for c := range g.cursors {
		_ = c.closeLocked() // noted for check
	}
	if g.view != nil {
		_ = g.view.Close() // closing a viewConn does nothing
	}
	return g.check(ctx)
}

package handlertx

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

var errTxClosed = errors.New("qgen: the handler's transaction is over")

// A guard stands between a handler and its connection.
//
// SQLite and MySQL roll a transaction back after some errors, and then commit each later statement by
// itself, without the claim. So the guard sees every error, and after one it asks the database whether
// the transaction is still there before it lets another call through.
type guard struct {
	conn         *sql.Conn
	execer       sqlx.ExecerContext // runs on conn
	dialect      *Dialect
	errors       *sqldb.Errors
	inGroup      bool
	commitPolicy CommitPolicy

	// These are set by outlive, before any other call.
	handlerCtx   context.Context
	untilClosed  context.Context // ends when the guard is closed
	signalClosed context.CancelFunc

	closed     atomic.Bool
	cancelCall atomic.Pointer[context.CancelFunc] // interrupts the call that is in progress

	// These are set by admit, and become fields of the Result.
	changedSession  atomic.Bool
	needsProtection atomic.Bool
	cannotShare     atomic.Bool

	mu        sync.Mutex // is held during each call on the connection, and guards the fields below
	result    Result
	cancelled bool  // whether the context of a call has ended during that call
	unchecked error // the last error, until the transaction is known to have survived it
	ended     error // set once the transaction is known to be gone
	cursors   map[*Cursor]struct{}
	view      *sql.DB
}

// use calls fn if the transaction is alive, and records its error. The function cancel must interrupt
// fn. It lets close take the connection back, as the handler may pass a context that never ends.
func (g *guard) use(ctx context.Context, cancel context.CancelFunc, fn func() error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cancelCall.Store(&cancel)
	defer g.cancelCall.Store(nil)

	if g.closed.Load() {
		return errTxClosed
	}
	if err := g.checkAlive(ctx); err != nil {
		return err
	}
	g.result.Used = true
	return g.recordError(fn())
}

// recordError records the error of a call, and returns it with any advice. The caller holds g.mu.
func (g *guard) recordError(err error) error {
	if err == nil {
		return nil
	}
	err = g.errors.WithAdvice(err)
	g.unchecked = err
	g.result.FirstError = cmp.Or(g.result.FirstError, err)
	if g.errors.IsTransient(err) {
		g.result.Transient = err
	}

	// A driver closes its connection when a statement's context ends. What fails after that is no outage.
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		g.cancelled = true
	}
	if !g.cancelled && g.errors.CauseOf(err).IsOutage() {
		g.result.Outage = cmp.Or(g.result.Outage, err)
	}
	return err
}

// checkAlive returns an error if the transaction has ended. It asks the database only after a call
// has failed. The caller holds g.mu.
func (g *guard) checkAlive(ctx context.Context) error {
	if g.unchecked != nil && g.ended == nil && g.dialect.HasEnded != nil {
		ctx, cancel := sqldb.Detach(ctx)
		defer cancel()
		if g.dialect.HasEnded(ctx, g.conn) {
			g.ended = RolledBack(g.unchecked)
		}
	}
	g.unchecked = nil
	return g.ended
}

// exec runs a statement that returns no rows.
func (g *guard) exec(ctx context.Context, query string, args []any) (sql.Result, error) {
	if err := g.admit(query); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var result sql.Result
	err := g.use(ctx, cancel, func() (err error) {
		result, err = g.execer.ExecContext(ctx, query, args...)
		return err
	})
	return result, err
}

// recordSend records that the handler sends to a lane.
func (g *guard) recordSend(lane string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed.Load() && !slices.Contains(g.result.Lanes, lane) {
		g.result.Lanes = append(g.result.Lanes, lane)
	}
}

// outlive implements the method Outlive of a Tx.
func (g *guard) outlive(handler context.Context) {
	g.handlerCtx = handler
	g.untilClosed, g.signalClosed = context.WithCancel(context.Background())
}

// callContext returns the context for a call that the handler makes with ctx. That is ctx itself,
// unless outlive has been called. Then the end of ctx is ignored if the handler's context has ended.
func (g *guard) callContext(ctx context.Context) context.Context {
	if g.handlerCtx == nil || ctx.Done() == nil {
		return ctx
	}
	detached, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	passOnEnd := func() {
		if g.handlerCtx.Err() == nil {
			cancel(context.Cause(ctx))
		}
	}
	if ctx.Err() != nil {
		passOnEnd() // AfterFunc would do this in a goroutine, when the call may have started.
	}
	stop := context.AfterFunc(ctx, passOnEnd)
	context.AfterFunc(g.untilClosed, func() { stop() })
	return detached
}

// close takes the connection back, even from a handler that is still running. It returns an error if
// the transaction has ended.
func (g *guard) close(ctx context.Context) (Result, error) {
	g.closed.Store(true)
	if g.signalClosed != nil {
		g.signalClosed()
	}
	if cancel := g.cancelCall.Load(); cancel != nil {
		(*cancel)()
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	for c := range g.cursors {
		_ = c.closeLocked() // It records its error, so checkAlive sees that.
	}
	if g.view != nil {
		_ = g.view.Close() // Closing a viewConn cannot fail.
	}

	result := g.result
	result.ChangedSession = g.changedSession.Load()
	result.NeedsProtection = g.needsProtection.Load()
	result.CannotShare = g.cannotShare.Load()
	result.NeedsOwnTx = g.inGroup && result.CannotShare
	return result, g.checkAlive(ctx)
}

package completer

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/claims"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/handlertx"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/marks"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// Interactive is the [Strategy] for a database with real transactions. It begins one, claims the key,
// runs the handler and commits. The claim's row lock keeps duplicates out while the handler runs.
type Interactive struct {
	Handler handlertx.Dialect
	// BeginWith, if set, sends BEGIN and a statement in one round trip, and returns how many rows the
	// statement has changed.
	BeginWith func(ctx context.Context, conn *sql.Conn, s sqldb.Statement) (int64, error)
	// CommitRefused, if set, reports whether an error of the commit means that nothing was committed.
	// After any other error, the outcome is unknown.
	CommitRefused func(error) bool
	// Protector, if set, offers transactions that a handler's statement cannot end. Without one, qgen
	// itself refuses each statement that may end the transaction.
	Protector Protector
	// WrapGroupConn, if set, returns what runs the statements of a group on conn. A database whose
	// driver prepares a statement again each time that it runs sets it to [CacheStatements].
	WrapGroupConn func(conn *sql.Conn) GroupConn
}

// A Protector decides which handlers run in a protected transaction. In such a transaction, the server
// itself refuses each statement that would end it. Groups are never protected, and batches may be.
type Protector interface {
	// Steps returns the steps of a new protected transaction, or false if the queue's handlers use
	// plain transactions for now.
	Steps(queue string) (_ sqldb.Steps, protected bool)
	// Require is called when a handler in a plain transaction has tried a statement that may commit.
	// From then on, Steps must return true for the queue.
	Require(queue string)
}

// New implements [Strategy].
func (i Interactive) New(deps Deps) Completer {
	return &interactive{
		config:   i,
		db:       deps.DB,
		claims:   deps.Claims,
		marks:    deps.Marks,
		messages: deps.Messages,
		handlers: deps.newRunner(i.Handler),
	}
}

type interactive struct {
	config   Interactive
	db       *sqldb.DB
	claims   *claims.Table
	marks    *marks.Table
	messages *queue.Table
	handlers *handlertx.Runner

	lastUndo atomic.Pointer[time.Time] // when a group last had to go back to a savepoint
}

// A completion is one transaction that claims one key and runs its work.
type completion struct {
	bid   driver.Bid
	route driver.Route
	work  func(driver.Tx) error

	tx             sqldb.Tx
	commitPolicy   handlertx.CommitPolicy
	beginWithClaim bool // whether BEGIN goes to the server together with the claim

	// These are set once the work has been called.
	called  bool
	result  handlertx.Result
	workErr error
}

func (c *interactive) Complete(
	ctx context.Context, b driver.Bid, route driver.Route, work func(driver.Tx) error,
) (bool, error) {
	first := c.newCompletion(b, route, work)
	won, err := c.run(ctx, first)
	if !first.result.NeedsProtection {
		return won, err
	}

	// The work was stopped at a statement that may commit, and has been rolled back.
	c.config.Protector.Require(b.Queue)
	second := c.newCompletion(b, route, work)
	won, err = c.run(ctx, second)
	if !second.called {
		return false, errors.Join(driver.ErrUndone, err)
	}
	return won, err
}

// newCompletion chooses the kind of transaction for a bid.
func (c *interactive) newCompletion(b driver.Bid, route driver.Route, work func(driver.Tx) error) *completion {
	one := &completion{
		bid:          b,
		route:        route,
		work:         work,
		tx:           c.db.HandlerTx(b.Queue),
		commitPolicy: c.plainCommitPolicy(),
	}
	if steps, protected := c.protectedSteps(b.Queue); protected {
		one.tx.Steps = steps
		one.commitPolicy = handlertx.Allow
	}
	if c.config.BeginWith != nil && b.Replaces == "" {
		one.beginWithClaim = true
		one.tx.Steps.Begin = nil
	}
	return one
}

// protectedSteps returns the steps of a new protected transaction, if the queue's handlers need one.
func (c *interactive) protectedSteps(queue string) (_ sqldb.Steps, protected bool) {
	if c.config.Protector == nil {
		return sqldb.Steps{}, false
	}
	return c.config.Protector.Steps(queue)
}

// plainCommitPolicy returns the policy for a transaction that is not protected.
func (c *interactive) plainCommitPolicy() handlertx.CommitPolicy {
	if c.config.Protector == nil {
		return handlertx.Refuse
	}
	return handlertx.Stop
}

// run runs the transaction of a completion, and reports whether its bid has won and committed.
func (c *interactive) run(ctx context.Context, one *completion) (won bool, _ error) {
	err := c.db.RunTx(ctx, &one.tx, func(r sqldb.Runner) error { return c.claimAndWork(r, one) })
	if !one.called || one.result.NeedsProtection {
		return false, err
	}
	if err == nil {
		c.messages.Notify(one.result.Lanes...)
		return true, nil
	}

	commitFailed := one.workErr == nil
	if commitFailed && c.config.CommitRefused != nil && c.config.CommitRefused(err) {
		err = handlertx.RolledBack(errors.Join(one.result.FirstError, err))
	}
	return false, c.markOutage(err, one.result.Outage)
}

// claimAndWork is the body of a completion's transaction. It is repeated after a transient error of
// the claim or the mark, but never once the work has been called.
func (c *interactive) claimAndWork(r sqldb.Runner, one *completion) error {
	if won, err := c.claim(r, one); err != nil || !won {
		return err
	}
	c.db.RecordBegin(&one.tx)
	if err := c.raiseMark(r, one.bid); err != nil {
		return err
	}

	one.called = true
	options := handlertx.Options{Conn: one.tx.Conn(), Route: one.route, CommitPolicy: one.commitPolicy}
	one.result, one.workErr = c.handlers.Run(r.Context, options, one.work)
	one.tx.ChangedSession = one.result.ChangedSession
	if one.result.NeedsProtection {
		one.workErr = handlertx.ErrNeedsProtection // even if the handler has ignored that error
	}
	if one.workErr != nil {
		return sqldb.NoRetry(one.workErr)
	}
	return nil
}

func (c *interactive) claim(r sqldb.Runner, one *completion) (won bool, _ error) {
	if !one.beginWithClaim {
		return c.claims.MarkDoneIn(r, &one.tx, one.bid)
	}
	inserted, err := c.config.BeginWith(r.Context, one.tx.Conn(), c.claims.InsertDone(&one.tx, one.bid))
	return inserted > 0, err
}

// raiseMark raises the mark of the bid's entity, if it has one. The mark's row lock keeps other versions of
// the entity out while the handler runs.
func (c *interactive) raiseMark(r sqldb.Runner, b driver.Bid) error {
	if b.Entity == "" {
		return nil
	}
	stale, err := c.marks.RaiseIn(r, b)
	if stale {
		return sqldb.NoRetry(driver.ErrStale)
	}
	return err
}

// markOutage marks the error of a handler's transaction if an outage was at fault. The argument outage
// is [handlertx.Result.Outage]. After a failover, markOutage also drops the connections to the old primary.
func (c *interactive) markOutage(err, outage error) error {
	errs := &c.db.Dialect().Errors
	if errs.CauseOf(outage) == sqldb.ReadOnly || errs.CauseOf(err) == sqldb.ReadOnly {
		c.db.DropConnections()
	}
	if outage == nil {
		return err
	}
	return driver.Mark(err, driver.ErrUnavailable)
}

package completer

import (
	"context"
	"slices"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/handlertx"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/marks"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A sharedTx is one transaction that claims the keys of many bids. A [group] or a [batch] runs their work in it.
type sharedTx struct {
	completer *interactive
	bids      []driver.Bid
	route     driver.Route

	tx           sqldb.Tx
	commitPolicy handlertx.CommitPolicy
	execer       sqldb.Conn      // runs the handlers' statements on the connection of tx
	members      []driver.Member // the result for each bid
	claimed      []int           // the bids whose keys were unclaimed
	marks        *marks.Group    // nil unless the bids have entities
	lanes        []string        // the lanes that handlers have sent to
}

// newSharedTx takes at least one bid.
func (c *interactive) newSharedTx(bids []driver.Bid, route driver.Route) *sharedTx {
	return &sharedTx{
		completer:    c,
		bids:         bids,
		route:        route,
		tx:           c.db.HandlerTx(bids[0].Queue),
		commitPolicy: c.plainCommitPolicy(),
		members:      make([]driver.Member, len(bids)),
	}
}

// run runs the transaction. It calls runWork at most once, with the indexes of the bids whose work may run.
// That must set the member of each bid whose work has ended, and call recordWinners. An error from it rolls the whole
// transaction back.
func (s *sharedTx) run(ctx context.Context, runWork func(admitted []int) error) error {
	c := s.completer
	if err := c.claims.LookUpBeforeBatch(ctx, s.bids, s.members); err != nil {
		return err
	}
	lookedUp := slices.Clone(s.members)
	err := c.db.RunTx(ctx, &s.tx, func(r sqldb.Runner) error {
		copy(s.members, lookedUp)
		return s.claimAndWork(ctx, r, runWork)
	})
	c.messages.Notify(s.lanes...)
	return err
}

// claimAndWork is the body of the transaction. It is repeated after a transient error of the claims or the
// marks, but never once any work has been called.
func (s *sharedTx) claimAndWork(ctx context.Context, r sqldb.Runner, runWork func(admitted []int) error) error {
	if wrap := s.completer.config.WrapGroupConn; wrap != nil {
		conn := wrap(s.tx.Conn())
		defer conn.Release()
		r.Conn = conn
	}
	s.execer = r.Conn

	claimed, err := s.completer.claims.MarkAllDoneIn(r, s.bids, s.members)
	if err != nil {
		return err
	}
	s.claimed = claimed
	admitted, err := s.lockMarks(r, claimed)
	if err != nil {
		return err
	}
	if err := runWork(admitted); err != nil {
		return sqldb.NoRetry(err)
	}
	return nil
}

// recordWinners keeps the claims of the members that have won, and raises their marks. It deletes the other claims.
func (s *sharedTx) recordWinners(ctx context.Context) error {
	if err := s.releaseUnfinished(ctx); err != nil {
		return err
	}
	return s.raiseMarks(ctx)
}

// lockMarks locks the marks of the claimed bids, if they have entities. It returns the bids whose work may run.
func (s *sharedTx) lockMarks(r sqldb.Runner, claimed []int) (admitted []int, err error) {
	s.marks = nil
	if len(claimed) == 0 || s.bids[0].Entity == "" {
		return claimed, nil
	}
	s.marks, err = s.completer.marks.LockIn(r, s.bids, claimed)
	if err != nil {
		return nil, err
	}
	return s.marks.Admit(s.bids, claimed, s.members), nil
}

// raiseMarks raises the marks that lockMarks has locked, even if ctx has ended.
func (s *sharedTx) raiseMarks(ctx context.Context) error {
	if s.marks == nil {
		return nil
	}
	ctx, cancel := sqldb.Detach(ctx)
	defer cancel()
	return s.marks.RaiseIn(s.runner(ctx), s.bids, s.members)
}

// A callEnd is how one call of work has ended.
type callEnd struct {
	handlertx.Result
	err error // of the work; or of one of its statements, if that has left the transaction unusable
}

// A sharing says whether other calls use the transaction of a call.
type sharing int

const (
	// alone allows the statements that a handler may run in a transaction of its own.
	alone sharing = iota
	// besideOthers stops the work at a statement that cannot share a transaction.
	besideOthers
)

// call calls work. An error ends the whole transaction.
func (s *sharedTx) call(ctx context.Context, how sharing, work func(driver.Tx) error) (callEnd, error) {
	c := s.completer
	options := handlertx.Options{
		Conn:         s.tx.Conn(),
		Execer:       s.execer,
		Route:        s.route,
		InGroup:      how == besideOthers,
		CommitPolicy: s.commitPolicy,
	}
	result, err := c.handlers.Run(ctx, options, work)
	if result.ChangedSession {
		s.tx.ChangedSession = true
	}

	switch {
	case result.Outage != nil:
		return callEnd{}, c.markOutage(result.Outage, result.Outage)
	case result.Transient != nil:
		// The shared transaction is to blame for an error such as a deadlock, which the handler might not meet alone.
		return callEnd{}, result.Transient
	}

	if err == nil && result.FirstError != nil && s.refusesStatements(ctx) {
		err = handlertx.RolledBack(result.FirstError)
	}
	for _, lane := range result.Lanes {
		if !slices.Contains(s.lanes, lane) {
			s.lanes = append(s.lanes, lane)
		}
	}
	return callEnd{Result: result, err: err}, nil
}

// refusesStatements reports whether an error that a handler has ignored has left the transaction
// unusable. PostgreSQL would then refuse the next handler's statements.
func (s *sharedTx) refusesStatements(ctx context.Context) bool {
	if s.completer.config.Handler.HasEnded != nil {
		return false // Package handlertx has asked the database already.
	}
	return s.exec(ctx, "SELECT 1") != nil
}

// releaseUnfinished deletes the claims of the bids that are stale, or whose work has failed or has not been tried.
func (s *sharedTx) releaseUnfinished(ctx context.Context) error {
	var keys []string
	for _, bid := range s.claimed {
		if !s.members[bid].Won {
			keys = append(keys, s.bids[bid].Key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	ctx, cancel := sqldb.Detach(ctx)
	defer cancel()
	return s.completer.claims.DeleteAllIn(s.runner(ctx), s.bids[0].Scope, keys)
}

func (s *sharedTx) savepoint(ctx context.Context) error { return s.exec(ctx, "SAVEPOINT qgen_group") }

func (s *sharedTx) rollBackToSavepoint(ctx context.Context) error {
	return s.exec(ctx, "ROLLBACK TO SAVEPOINT qgen_group")
}

// exec runs a statement of the transaction's own, even if ctx has ended.
func (s *sharedTx) exec(ctx context.Context, statement string) error {
	ctx, cancel := sqldb.Detach(ctx)
	defer cancel()
	return s.runner(ctx).Exec(statement)
}

func (s *sharedTx) runner(ctx context.Context) sqldb.Runner {
	return sqldb.Runner{Context: ctx, Conn: s.tx.Conn(), Dialect: s.completer.db.Dialect()}
}

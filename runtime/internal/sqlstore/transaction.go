package sqlstore

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"
)

// Steps are the statements that begin and end a transaction. Of those in Rollback, all but the last may fail.
type Steps struct{ Begin, Commit, Rollback []string }

// A transaction is one that the store runs, for itself or for a handler.
type transaction struct {
	steps      Steps
	priority   priority
	queue      string // whose share of the transaction slots it takes
	forHandler bool

	// These are set while it runs.
	began          time.Time
	conn           *sqlx.Conn
	lockedKey      bool // whether it may hold the lock of [Dialect.TryLockKey]
	changedSession bool // whether a handler may have left something on the connection
}

func (s *Store) ownTransaction(p priority) *transaction {
	return &transaction{priority: p, steps: Steps{Begin: s.dialect.BeginOwn, Rollback: []string{"ROLLBACK"}}}
}

func (s *Store) handlerTransaction(queue string) *transaction {
	steps := Steps{Begin: []string{s.dialect.Begin}, Rollback: []string{"ROLLBACK"}}
	return &transaction{queue: queue, forHandler: true, steps: steps}
}

// protect makes t a transaction of [Dialect.ProtectedSteps], if its queue is to have those.
func (s *Store) protect(t *transaction) (protected bool) {
	if s.dialect.ProtectedSteps == nil {
		return false
	}
	if _, needed := s.protectedQueues.Load(t.queue); !needed && !s.dialect.ProtectAll {
		return false
	}
	t.steps = s.dialect.ProtectedSteps()
	return true
}

// transact commits fn, and runs it again after a transient error.
func (s *Store) transact(ctx context.Context, t *transaction, fn func(runner) error) error {
	if s.dialect.SingleWriter {
		return s.transactAlone(ctx, t, fn)
	}
	return s.retry(ctx, t.priority, func() error {
		if t.priority == ordinary { // Each try waits for a slot, as there may be fewer after a refusal.
			if err := s.slots.enter(ctx, t.queue); err != nil {
				return err
			}
			defer s.slots.leave(t.queue)
		}
		return s.transactOnce(ctx, t, fn)
	})
}

// transactAlone is transact for a database with one write lock.
func (s *Store) transactAlone(ctx context.Context, t *transaction, fn func(runner) error) error {
	if t.priority == ordinary {
		if err := s.slots.enter(ctx, t.queue); err != nil {
			return err
		}
		defer s.slots.leave(t.queue)
	} else {
		s.door.renewals.Add(1)
		defer s.door.renewals.Add(-1)
	}
	return s.retry(ctx, t.priority, func() error {
		if err := s.door.enter(ctx, t.priority); err != nil {
			return err
		}
		defer s.door.leave()
		return s.transactOnce(ctx, t, fn)
	})
}

func (s *Store) transactOnce(ctx context.Context, t *transaction, fn func(runner) error) (err error) {
	t.began = time.Now()
	if t.conn, err = s.db.Connx(ctx); err != nil {
		return err
	}
	open := !s.dialect.SingleWriter // a server may have begun, whatever we hear
	defer func() { s.putBack(ctx, t, open) }()
	if s.dialect.SingleWriter { // nothing waits once it has its lock, and an interrupt would cost the connection
		ctx = context.WithoutCancel(ctx)
	}
	for _, statement := range t.steps.Begin {
		if _, err := t.conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	open = true
	if err := fn(runner{ctx, t.conn, s.dialect}); err != nil {
		return err
	}
	if err := s.commit(ctx, t); err != nil {
		return final{s.explain(err)}
	}
	open = false
	return nil
}

func (s *Store) commit(ctx context.Context, t *transaction) error {
	detached := context.WithoutCancel(ctx)
	ctx, cancel := context.WithTimeout(detached, statementTimeout)
	defer cancel()
	if s.dialect.SingleWriter {
		// Without a write-ahead log, SQLite's COMMIT is busy while others read, and can be repeated.
		return s.retry(ctx, renewal, func() error {
			_, err := t.conn.ExecContext(detached, s.dialect.Commit)
			return err
		})
	}
	// Never twice: a server answers a COMMIT outside a transaction with success.
	statements := t.steps.Commit
	if statements == nil {
		statement := s.dialect.Commit
		if s.dialect.Sound != nil && s.dialect.Sound(t.conn.Conn) {
			statement = "COMMIT"
		}
		statements = []string{statement + s.cleanupOf(t).SQL}
	}
	for _, statement := range statements {
		if _, err := t.conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// A Cleanup keeps what a handler has left on a connection from reaching the next user.
type Cleanup struct {
	// SQL is appended to the COMMIT or the ROLLBACK. Behind a pooler, a statement that came later
	// would reach another session.
	SQL     string
	Discard bool // whether the connection is then closed
}

func (s *Store) cleanupOf(t *transaction) Cleanup {
	if !t.forHandler || s.dialect.CleanUp == nil {
		return Cleanup{}
	}
	return s.dialect.CleanUp(t.changedSession)
}

// putBack returns the connection to the pool as it was, or else closes it.
func (s *Store) putBack(ctx context.Context, t *transaction, open bool) {
	ctx = context.WithoutCancel(ctx)
	exec := func(statement string) error {
		ctx, cancel := context.WithTimeout(ctx, statementTimeout)
		defer cancel()
		_, err := t.conn.ExecContext(ctx, statement)
		return err
	}
	cleanup := s.cleanupOf(t)
	var err error
	if open {
		for _, statement := range t.steps.Rollback {
			err = exec(statement + cleanup.SQL)
		}
	}
	if err == nil && t.lockedKey && s.dialect.UnlockKey != "" {
		err = exec(s.dialect.UnlockKey)
	}
	if err == nil && s.dialect.Reset != "" {
		_, err = t.conn.ExecContext(ctx, s.dialect.Reset)
	}
	if err != nil || cleanup.Discard {
		s.dialect.discard(t.conn.Conn)
	} else {
		_ = t.conn.Close() // fails only if the driver has closed it
	}
}

// poolerWait is how much longer than at best a transaction may take to begin behind a pooler.
const poolerWait = 250 * time.Millisecond

// noteBegin is told how long a transaction took to begin. A pooler that has too few connections
// refuses none, and makes each statement wait, so a renewal of a lease would wait as long.
func (s *Store) noteBegin(took time.Duration) {
	if !s.pooled {
		return
	}
	fastest := time.Duration(s.fastestBegin.Load())
	if fastest == 0 || took < fastest {
		s.fastestBegin.Store(int64(took))
	} else if took > poolerWait+2*fastest {
		s.slots.shrink()
	}
}

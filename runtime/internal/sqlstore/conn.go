package sqlstore

import (
	"context"
	"database/sql/driver"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
)

// statementTimeout bounds the end of a transaction, which no caller's context may interrupt.
const statementTimeout = 30 * time.Second

// A runner runs the store's own statements. They are written with ? for arguments, {now} for the
// time and {if new} for [Dialect.IfNew].
type runner struct {
	ctx context.Context
	on  interface {
		sqlx.ExecerContext
		sqlx.QueryerContext
	}
	dialect *Dialect
}

func (d *Dialect) expand(query string) string {
	query = strings.ReplaceAll(query, "{now}", d.Now)
	query = strings.Replace(query, "{if new}", d.IfNew, 1)
	return sqlx.Rebind(sqlx.BindType(d.Driver), query)
}

// change runs a statement, and reports whether it changed a row.
func (r runner) change(query string, args ...any) (bool, error) {
	result, err := r.on.ExecContext(r.ctx, r.dialect.expand(query), args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

func (r runner) exec(query string, args ...any) error {
	_, err := r.change(query, args...)
	return err
}

// each runs a query, and calls row each time it has scanned a row into dest.
func (r runner) each(query string, args []any, dest []any, row func()) error {
	rows, err := r.on.QueryContext(r.ctx, r.dialect.expand(query), args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // Err has the last word
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		row()
	}
	return rows.Err()
}

// first is each for a query with at most one row.
func (r runner) first(query string, args []any, dest ...any) (found bool, err error) {
	err = r.each(query, args, dest, func() { found = true })
	return found, err
}

// placeholders returns a list of n arguments, for IN.
func placeholders(n int) string { return "(?" + strings.Repeat(", ?", n-1) + ")" }

// A priority orders the writes that wait for a single-writer database.
type priority bool

const (
	ordinary priority = false
	renewal  priority = true
)

// read runs fn, which only reads.
func (s *Store) read(ctx context.Context, fn func(runner) error) error {
	return s.retry(ctx, ordinary, func() error { return fn(runner{ctx, s.db, s.dialect}) })
}

// write runs fn, whose statements need not commit together, and may run twice.
func (s *Store) write(ctx context.Context, p priority, fn func(runner) error) error {
	return s.transact(ctx, p, func(r runner, _ *sqlx.Conn) error { return fn(r) })
}

// change is a write of one statement.
func (s *Store) change(ctx context.Context, p priority, query string, args ...any) (changed bool, err error) {
	err = s.write(ctx, p, func(r runner) error {
		changed, err = r.change(query, args...)
		return err
	})
	return changed && err == nil, err
}

// final wraps an error after which a transaction must not be run again.
type final struct{ error }

// retry calls try until it has anything but a transient error.
func (s *Store) retry(ctx context.Context, p priority, try func() error) error {
	for {
		err := try()
		if f, ok := errors.AsType[final](err); ok {
			return f.error
		}
		if err == nil || !s.dialect.Transient(err) {
			return err
		}
		pause := time.Millisecond
		if p == ordinary {
			pause += rand.N(2 * time.Millisecond)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		}
	}
}

// transact commits fn, and runs it again after a transient error.
func (s *Store) transact(ctx context.Context, p priority, fn func(runner, *sqlx.Conn) error) error {
	if p == ordinary {
		if err := s.gate.line.enter(ctx); err != nil {
			return err
		}
		defer s.gate.line.leave()
	}
	return s.retry(ctx, p, func() error {
		if err := s.gate.enter(ctx); err != nil {
			return err
		}
		defer s.gate.leave()
		return s.transactOnce(ctx, fn)
	})
}

func (s *Store) transactOnce(ctx context.Context, fn func(runner, *sqlx.Conn) error) error {
	conn, err := s.db.Connx(ctx)
	if err != nil {
		return err
	}
	open := false
	defer func() { s.putBack(ctx, conn, open) }()
	// Nothing waits once SQLite has its lock, and an interrupt would cost the connection.
	ctx = context.WithoutCancel(ctx)
	if _, err := conn.ExecContext(ctx, s.dialect.Begin); err != nil {
		return err
	}
	open = true
	if err := fn(runner{ctx, conn, s.dialect}, conn); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	// Without a write-ahead log, SQLite's COMMIT is busy while others read, and can be repeated.
	if err := s.retry(ctx, renewal, func() error {
		_, err := conn.ExecContext(context.WithoutCancel(ctx), s.dialect.Commit)
		return err
	}); err != nil {
		return final{err}
	}
	open = false
	return nil
}

// putBack returns conn to the pool as it was, or else closes it.
func (s *Store) putBack(ctx context.Context, conn *sqlx.Conn, open bool) {
	ctx = context.WithoutCancel(ctx)
	var err error
	if open {
		_, err = conn.ExecContext(ctx, "ROLLBACK")
	}
	if err == nil && s.dialect.Reset != "" {
		_, err = conn.ExecContext(ctx, s.dialect.Reset)
	}
	if err != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = conn.Close() // fails only if the line above has closed it
}

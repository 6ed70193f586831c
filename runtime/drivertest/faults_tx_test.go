package drivertest_test

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"strings"
	"sync/atomic"

	"github.com/qgen-go/qgen/runtime/driver"
)

var txFaults = contract{
	"It must refuse to commit or roll back": {
		{"accepts COMMIT", "tx/a Tx cannot", `accepted "COMMIT"`, accepting("COMMIT")},
		{"accepts ROLLBACK after a comment", "tx/a Tx cannot", `*/ rollback"`, accepting(" /* x */ rollback")},
		{"refuses a savepoint", "tx/a Tx cannot", errBroken.Error(), editTx(func(_ *adapter, tx *brokenTx) {
			tx.exec = func(c ctx, query string, args ...any) (sql.Result, error) {
				if strings.HasPrefix(query, "ROLLBACK") {
					return nil, errBroken
				}
				return tx.Tx.ExecContext(c, query, args...)
			}
		})},
	},
	"Once the transaction has ended, for whatever reason, every call must fail.": {
		{"writes after the end", "tx/a Tx has", "ExecContext succeeded after",
			editTx(func(a *adapter, tx *brokenTx) { tx.exec = tx.execOrFallBack(a) })},
		{"sends after the end", "tx/a Tx has", "Send succeeded after", editTx(func(a *adapter, tx *brokenTx) {
			tx.send = func(c ctx, q driver.Queue, b batch) error {
				if tx.ended.Load() {
					return a.db.Send(c, q, b)
				}
				return tx.Tx.Send(c, q, b)
			}
		})},
	},
	"So must every call on a statement that the Tx prepared.": {
		{"keeps a statement open after the end", "tx/a Tx has", "sql.Stmt.ExecContext succeeded after",
			editTx(func(a *adapter, tx *brokenTx) {
				tx.prepare = func(c ctx, query string) (*sql.Stmt, error) {
					if tx.ended.Load() {
						return nil, errBroken
					}
					statements := sql.OpenDB(forwarder{exec: tx.execOrFallBack(a), query: query})
					a.t.Cleanup(func() { _ = statements.Close() })
					return statements.PrepareContext(c, query)
				}
			})},
	},
	"In a transaction, nil means that every message will be durable on commit.": {
		{"loses a send in a transaction", "tx/a Tx has", "no message came", editTx(func(_ *adapter, tx *brokenTx) {
			tx.send = func(c ctx, q driver.Queue, _ batch) error { return tx.GetContext(c, new(int), "SELECT 1") }
		})},
	},
}

// A brokenTx is a transaction with methods that a fault can replace.
type brokenTx struct {
	driver.Tx
	ended atomic.Bool

	send    func(ctx, driver.Queue, batch) error
	exec    execFunc
	prepare func(_ ctx, query string) (*sql.Stmt, error)
}

func (tx *brokenTx) Send(c ctx, q driver.Queue, b batch) error { return tx.send(c, q, b) }

func (tx *brokenTx) ExecContext(c ctx, query string, args ...any) (sql.Result, error) {
	return tx.exec(c, query, args...)
}

func (tx *brokenTx) PrepareContext(c ctx, query string) (*sql.Stmt, error) {
	return tx.prepare(c, query)
}

func newBrokenTx(inner driver.Tx) *brokenTx {
	return &brokenTx{Tx: inner, send: inner.Send, exec: inner.ExecContext, prepare: inner.PrepareContext}
}

func editTx(edit func(*adapter, *brokenTx)) func(*adapter) {
	return func(a *adapter) {
		a.complete = func(c ctx, b driver.Bid, r driver.Route, w work) (bool, error) {
			return a.db.Complete(c, b, r, func(inner driver.Tx) error {
				tx := newBrokenTx(inner)
				defer tx.ended.Store(true)
				edit(a, tx)
				return w(tx)
			})
		}
	}
}

// accept makes a statement succeed that the transaction would refuse.
func (tx *brokenTx) accept(statement string) {
	tx.exec = func(c ctx, query string, args ...any) (sql.Result, error) {
		if query == statement {
			query = "SELECT 1"
		}
		return tx.Tx.ExecContext(c, query, args...)
	}
}

func accepting(statement string) func(*adapter) {
	return editTx(func(_ *adapter, tx *brokenTx) { tx.accept(statement) })
}

type execFunc = func(_ ctx, query string, args ...any) (sql.Result, error)

// execOrFallBack runs a statement in the transaction, or in the pool once that has ended.
func (tx *brokenTx) execOrFallBack(a *adapter) execFunc {
	return func(c ctx, query string, args ...any) (sql.Result, error) {
		if tx.ended.Load() {
			return a.db.Pool().ExecContext(c, query, args...)
		}
		return tx.Tx.ExecContext(c, query, args...)
	}
}

// A forwarder is a minimal SQL driver. It exists to make a *sql.Stmt that calls exec.
type forwarder struct {
	exec  execFunc
	query string
}

func (f forwarder) Connect(ctx) (sqldriver.Conn, error)             { return f, nil }
func (f forwarder) Driver() sqldriver.Driver                        { return nil }
func (f forwarder) Prepare(string) (sqldriver.Stmt, error)          { return f, nil }
func (f forwarder) Begin() (sqldriver.Tx, error)                    { return nil, errBroken }
func (f forwarder) Query([]sqldriver.Value) (sqldriver.Rows, error) { return nil, errBroken }
func (f forwarder) NumInput() int                                   { return 1 }
func (f forwarder) Close() error                                    { return nil }

func (f forwarder) Exec(args []sqldriver.Value) (sqldriver.Result, error) {
	return f.exec(context.Background(), f.query, args[0])
}

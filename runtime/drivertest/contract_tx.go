package drivertest

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

const (
	insertEffectSQL      = "INSERT INTO effects (label) VALUES (?)"
	insertNamedEffectSQL = "INSERT INTO effects (label) VALUES (:label)"
)

// txTests check the contracts of [driver.Tx] and [driver.Outliver].
var txTests = testGroup{
	"a Tx has sqlx's methods, and ends with its transaction": func(f *fixture) {
		for order, outcome := range map[string]error{"commits": nil, "rolls back": errInjected} {
			var calls map[string]func(context.Context) error
			_, err := f.store.Complete(f.ctx, f.bid(order, "t"), toOutbox, func(tx driver.Tx) error {
				calls = f.callsOf(tx, order)
				for name, call := range calls {
					err := call(f.ctx)
					f.assert(err == nil, "%s: %v", name, err)
				}

				var rows []struct{ Label string }
				f.noError(tx.SelectContext(f.ctx, &rows, tx.Rebind("SELECT label FROM effects WHERE label = ?"), order))
				f.equal("the rows that the Tx sees", len(rows), writingCalls)
				err := tx.GetContext(f.ctx, new(string), "SELECT label FROM effects WHERE 1 = 0")
				f.equal("the error for no row", err, sql.ErrNoRows)

				// This row is never scanned, so it stays open. The store must be able to end the transaction anyway.
				tx.QueryRowContext(f.ctx, "SELECT label FROM effects")
				return outcome
			})
			f.equal("the error of Complete", err, outcome)

			for name, call := range calls {
				f.assert(call(f.ctx) != nil, "%s succeeded after the transaction had ended", name)
			}
		}
		f.wantEffects(slices.Repeat([]string{"commits"}, writingCalls)...)

		f.outbox = true
		outbox := f.subscribe(time.Hour)
		f.next(outbox, "commits")
		f.wantNothingDue(outbox)
	},

	"a Tx cannot commit or roll back, but has savepoints": func(f *fixture) {
		_, err := f.store.Complete(f.ctx, f.bid("1", "t"), driver.Route{}, func(tx driver.Tx) error {
			for _, query := range []string{
				"SAVEPOINT s", "ROLLBACK TO SAVEPOINT s", "INSERT INTO effects (label) VALUES ('; COMMIT')",
			} {
				must(tx.ExecContext(f.ctx, query))(f)
			}
			for _, query := range []string{"COMMIT", " /* x */ rollback", "END", "SELECT 1; commit;", "BEGIN"} {
				_, err := tx.ExecContext(f.ctx, query)
				f.assert(err != nil, "the Tx accepted %q, which would end its transaction", query)
			}
			return errInjected
		})
		f.equal("the error of Complete", err, errInjected)
		f.wantState("1", driver.Unclaimed)
		f.wantEffects()
	},

	"after a swallowed error, claim and writes still go together": func(f *fixture) {
		won, err := f.store.Complete(f.ctx, f.bid("1", "t"), driver.Route{}, func(tx driver.Tx) error {
			f.noError(insertEffect(f.ctx, tx, "before"))
			_, _ = tx.ExecContext(f.ctx, "INSERT INTO effects (label) VALUES (NULL)")
			_ = insertEffect(f.ctx, tx, "after")
			return nil
		})
		if won {
			f.wantState("1", driver.Done)
			f.wantEffects("before", "after")
		} else {
			f.assert(errors.Is(err, driver.ErrRolledBack), "the error does not wrap ErrRolledBack: %v", err)
			f.equal("the state after ErrRolledBack", f.lookup("1").State, driver.Unclaimed)
			f.wantEffects()
		}
	},

	"an Outliver ignores a context only once the handler's has ended": func(f *fixture) {
		var outlives bool
		_, err := f.store.Complete(f.ctx, f.bid("1", "t"), toOutbox, func(tx driver.Tx) error {
			outliver, ok := tx.(driver.Outliver)
			if !ok {
				return errInjected
			}
			outlives = true

			outliver.Outlive(f.ctx)
			if insertEffect(f.endedContext(), tx, "cancelled") == nil {
				f.t.Error("a call ignored its context while the handler's had not ended")
			}
			return errInjected
		})
		f.assert(errors.Is(err, errInjected), "Complete: %v", err)
		if !outlives {
			f.notApplicable("the Tx is not a driver.Outliver")
		}

		handler, cancel := context.WithCancel(f.ctx)
		defer cancel()
		must(f.store.Complete(f.ctx, f.bid("1", "t"), toOutbox, func(tx driver.Tx) error {
			tx.(driver.Outliver).Outlive(handler)
			calls := f.callsOf(tx, "outlived")
			cancel()
			for name, call := range calls {
				// For a prepared statement, database/sql checks the context before any adapter can.
				if err := call(handler); err != nil && !strings.Contains(name, "Stmt.") {
					f.t.Errorf("%s failed after the handler's context had ended: %v", name, err)
				}
			}
			return insertEffect(handler, tx, "last")
		}))(f)

		var count int
		f.noError(f.db.GetContext(f.ctx, &count, "SELECT COUNT(*) FROM effects WHERE label = 'last'"))
		f.equal("the effects that were committed after the handler's context had ended", count, 1)
	},
}

// writingCalls is how many of the calls from callsOf record an effect.
const writingCalls = 5

// callsOf returns, by name, a function for each method of tx that takes a context, and for each kind of statement
// that tx can prepare. The functions that write or send use the given label.
func (f *fixture) callsOf(tx driver.Tx, label string) map[string]func(context.Context) error {
	f.t.Helper()
	const query = "SELECT 1"
	insert := tx.Rebind(insertEffectSQL)
	named := map[string]any{"label": label}
	stmt := must(tx.PrepareContext(f.ctx, insert))(f)
	stmtx := must(tx.PreparexContext(f.ctx, insert))(f)
	namedStmt := must(tx.PrepareNamedContext(f.ctx, insertNamedEffectSQL))(f)

	type ctx = context.Context
	return map[string]func(ctx) error{
		"Send":             func(c ctx) error { return tx.Send(c, f.driverQueue(), outgoing(label)) },
		"ExecContext":      func(c ctx) error { return errorOf(tx.ExecContext(c, insert, label)) },
		"NamedExecContext": func(c ctx) error { return errorOf(tx.NamedExecContext(c, insertNamedEffectSQL, named)) },
		"QueryContext": func(c ctx) error {
			return closed(tx.QueryContext(c, query)) //nolint:rowserrcheck // the rows are not read
		},
		"QueryxContext":    func(c ctx) error { return closed(tx.QueryxContext(c, query)) },
		"QueryRowContext":  func(c ctx) error { return tx.QueryRowContext(c, query).Scan(new(int)) },
		"QueryRowxContext": func(c ctx) error { return tx.QueryRowxContext(c, query).Scan(new(int)) },
		"GetContext":       func(c ctx) error { return tx.GetContext(c, new(int), query) },
		"SelectContext":    func(c ctx) error { return tx.SelectContext(c, new([]int), query) },

		"PrepareContext":      func(c ctx) error { return closed(tx.PrepareContext(c, query)) },
		"PreparexContext":     func(c ctx) error { return closed(tx.PreparexContext(c, query)) },
		"PrepareNamedContext": func(c ctx) error { return closed(tx.PrepareNamedContext(c, query)) },

		"sql.Stmt.ExecContext":       func(c ctx) error { return errorOf(stmt.ExecContext(c, label)) },
		"sqlx.Stmt.ExecContext":      func(c ctx) error { return errorOf(stmtx.ExecContext(c, label)) },
		"sqlx.NamedStmt.ExecContext": func(c ctx) error { return errorOf(namedStmt.ExecContext(c, named)) },
	}
}

// errorOf drops the first result of a call.
func errorOf[T any](_ T, err error) error { return err }

// closed closes the result of a call that has succeeded, and returns the first error.
func closed(result io.Closer, err error) error {
	if err != nil {
		return err
	}
	return result.Close()
}

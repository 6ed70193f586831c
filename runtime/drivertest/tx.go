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
	insertEffect      = "INSERT INTO effects (label) VALUES (?)"
	insertNamedEffect = "INSERT INTO effects (label) VALUES (:label)"
)

// txTests hold the [driver.Tx] of a store to its contract.
var txTests = map[string]func(*rig){
	"a Tx has sqlx's methods, and ends with its transaction": func(r *rig) {
		for order, outcome := range map[string]error{"commits": nil, "rolls back": errInjected} {
			var late map[string]func(context.Context) error
			_, err := r.Store.Complete(r.ctx, r.bid(order, "t"), toOutbox, func(tx driver.Tx) error {
				late = r.callsOf(tx, order)
				for name, call := range late {
					err := call(r.ctx)
					r.assert(err == nil, "%s: %v", name, err)
				}
				var rows []struct{ Label string }
				r.ok(tx.SelectContext(r.ctx, &rows, tx.Rebind("SELECT label FROM effects WHERE label = ?"), order))
				r.equal("the rows that the Tx sees", len(rows), writingCalls)
				err := tx.GetContext(r.ctx, new(string), "SELECT label FROM effects WHERE 1 = 0")
				r.equal("the error for no row", err, sql.ErrNoRows)
				tx.QueryRowContext(r.ctx, "SELECT label FROM effects") // never scanned, so left open
				return outcome
			})
			r.equal("the error of Complete", err, outcome)
			for name, call := range late {
				r.assert(call(r.ctx) != nil, "%s succeeded after the transaction had ended", name)
			}
		}
		r.wantEffects(slices.Repeat([]string{"commits"}, writingCalls)...)
		r.outbox = true
		outbox := r.subscribe(time.Hour)
		r.next(outbox, "commits")
		r.wantNothingDue(outbox)
	},

	"a Tx cannot commit or roll back, but has savepoints": func(r *rig) {
		_, err := r.Store.Complete(r.ctx, r.bid("1", "t"), driver.Route{}, func(tx driver.Tx) error {
			for _, query := range []string{
				"SAVEPOINT s", "ROLLBACK TO SAVEPOINT s", "INSERT INTO effects (label) VALUES ('; COMMIT')",
			} {
				must(tx.ExecContext(r.ctx, query))(r)
			}
			for _, query := range []string{"COMMIT", " /* x */ rollback", "END", "SELECT 1; commit;", "BEGIN"} {
				_, err := tx.ExecContext(r.ctx, query)
				r.equal("whether "+query+" failed", err != nil, true)
			}
			return errInjected
		})
		r.equal("the error and the state", []any{err, r.claim("1").State}, []any{errInjected, driver.Unclaimed})
		r.wantEffects()
	},

	"after a swallowed error, claim and writes still go together": func(r *rig) {
		won, err := r.Store.Complete(r.ctx, r.bid("1", "t"), driver.Route{}, func(tx driver.Tx) error {
			r.ok(record(r.ctx, tx, "before"))
			_, _ = tx.ExecContext(r.ctx, "INSERT INTO effects (label) VALUES (NULL)")
			_ = record(r.ctx, tx, "after")
			return nil
		})
		if won {
			r.equal("the state", r.claim("1").State, driver.Done)
			r.wantEffects("before", "after")
		} else {
			r.assert(errors.Is(err, driver.ErrRolledBack), "the error does not wrap ErrRolledBack: %v", err)
			r.equal("the state after ErrRolledBack", r.claim("1").State, driver.Unclaimed)
			r.wantEffects()
		}
	},

	"an Outliver ignores a context only once the handler's has ended": func(r *rig) {
		var outlives bool
		_, err := r.Store.Complete(r.ctx, r.bid("1", "t"), toOutbox, func(tx driver.Tx) error {
			var outliver driver.Outliver
			if outliver, outlives = tx.(driver.Outliver); outlives {
				outliver.Outlive(r.ctx)
				if record(r.endedContext(), tx, "cancelled") == nil {
					r.Error("a call ignored its context while the handler's had not ended")
				}
			}
			return errInjected
		})
		r.assert(errors.Is(err, errInjected), "Complete: %v", err)
		if !outlives {
			r.notApplicable("the Tx is not a driver.Outliver")
		}

		handler, cancel := context.WithCancel(r.ctx)
		defer cancel()
		must(r.Store.Complete(r.ctx, r.bid("1", "t"), toOutbox, func(tx driver.Tx) error {
			tx.(driver.Outliver).Outlive(handler)
			calls := r.callsOf(tx, "outlived")
			cancel()
			for name, call := range calls {
				// database/sql looks at the context of a statement's call before any adapter can.
				if err := call(handler); err != nil && !strings.Contains(name, "Stmt.") {
					r.Errorf("%s failed after the handler's context had ended: %v", name, err)
				}
			}
			return record(handler, tx, "last")
		}))(r)
		var count int
		r.ok(r.SQL.GetContext(r.ctx, &count, "SELECT COUNT(*) FROM effects WHERE label = 'last'"))
		r.equal("the effects that were committed after the handler's context had ended", count, 1)
	},
}

// writingCalls is how many of the calls from callsOf record an effect.
const writingCalls = 5

// callsOf returns a call of each method of tx that takes a context, and of each kind of statement
// that it prepares. Those that write or send use the given label.
func (r *rig) callsOf(tx driver.Tx, label string) map[string]func(context.Context) error {
	r.Helper()
	const query = "SELECT 1"
	insert, named := tx.Rebind(insertEffect), map[string]any{"label": label}
	stmt := must(tx.PrepareContext(r.ctx, insert))(r)
	stmtx := must(tx.PreparexContext(r.ctx, insert))(r)
	namedStmt := must(tx.PrepareNamedContext(r.ctx, insertNamedEffect))(r)
	type ctx = context.Context
	return map[string]func(ctx) error{
		"Send":             func(c ctx) error { return tx.Send(c, r.driverQueue(), outgoing(label)) },
		"ExecContext":      func(c ctx) error { return errorOf(tx.ExecContext(c, insert, label)) },
		"NamedExecContext": func(c ctx) error { return errorOf(tx.NamedExecContext(c, insertNamedEffect, named)) },
		"QueryContext":     func(c ctx) error { return closed(tx.QueryContext(c, query)) }, //nolint:rowserrcheck // unread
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

func errorOf[T any](_ T, err error) error { return err }

// closed closes the result of a call that has succeeded.
func closed(result io.Closer, err error) error {
	if err != nil {
		return err
	}
	return result.Close()
}

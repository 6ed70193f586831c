package main

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/qgen-go/qgen/bench/payments"
)

// noQueue shows the upper bound for any queue. It writes the same claims and charges in batches, from payments that
// wait in memory and need no decoding.
type noQueue struct {
	postgres bool

	db      *sql.DB
	waiting []payments.Payment
}

func (q noQueue) open(_ context.Context, dsn string) (_ system, err error) {
	if q.postgres {
		q.db, err = sql.Open("pgx", dsn)
	} else {
		q.db, err = openFile(dsn)
	}
	return &q, err
}

func (q *noQueue) send(_ context.Context, batch []payments.Payment) error {
	q.waiting = append(q.waiting, batch...)
	return nil
}

func (q *noQueue) consume(ctx context.Context, handled func(payments.Payment)) error {
	write := q.writeRows
	if q.postgres {
		write = q.writeArrays
	}
	for batch := range slices.Chunk(q.waiting, batchSize) {
		if err := write(context.WithoutCancel(ctx), batch); err != nil {
			return err
		}
		for _, p := range batch {
			handled(p)
		}
	}
	return nil
}

// writeRows writes a batch on SQLite, row by row. That is fastest there, because a statement costs no round trip.
func (q *noQueue) writeRows(ctx context.Context, batch []payments.Payment) error {
	return transact(ctx, q.db, func(tx *sql.Tx) error {
		prepared := map[string]*sql.Stmt{}
		for _, query := range []string{insertClaim, insertCharge} {
			stmt, err := tx.PrepareContext(ctx, query)
			if err != nil {
				return err
			}
			prepared[query] = stmt
		}

		exec := func(query string, args ...any) (int64, error) { return rowsAffected(prepared[query].Exec(args...)) }
		for _, p := range batch {
			if err := claimAndCharge(exec, p, func(payments.Payment) {}); err != nil {
				return err
			}
		}
		return nil
	})
}

// writeArrays writes a batch on PostgreSQL, with a single statement.
func (q *noQueue) writeArrays(ctx context.Context, batch []payments.Payment) error {
	var keys, currencies []string
	var orders, amounts []int64
	for _, p := range batch {
		keys = append(keys, key(p))
		orders = append(orders, p.OrderID)
		amounts = append(amounts, p.Amount)
		currencies = append(currencies, string(p.Currency))
	}

	_, err := q.db.ExecContext(ctx, `
		WITH batch AS (
			SELECT DISTINCT * FROM unnest($2::text[], $3::bigint[], $4::bigint[], $5::text[])
			AS b (key, order_id, amount, currency)
		), claimed AS (
			`+intoClaims+`SELECT `+claimValues+`$1, $1, key FROM batch
			ON CONFLICT DO NOTHING RETURNING idempotency_key AS key
		)
		INSERT INTO charges SELECT order_id, amount, currency FROM batch JOIN claimed USING (key)`,
		time.Now().UnixMilli(), keys, orders, amounts, currencies)
	return err
}

// pendingQuery returns a query that has a row until the last order is claimed.
func (q *noQueue) pendingQuery() string {
	last := slices.MaxFunc(q.waiting, func(a, b payments.Payment) int { return orderIndex(a) - orderIndex(b) })
	claim := `SELECT 1 FROM qgen_processed_messages WHERE scope = '' AND idempotency_key = '` + key(last) + `'`
	return `SELECT 1 WHERE NOT EXISTS (` + claim + `)`
}

func (q *noQueue) close() { _ = q.db.Close() }

package main

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qgen-go/qgen/bench/payments"
)

// These are the statements that every system runs. SQLite accepts the placeholder $1 too.
const (
	createCharges = `CREATE TABLE charges (order_id BIGINT NOT NULL, amount BIGINT NOT NULL, currency TEXT NOT NULL)`
	intoCharges   = `INSERT INTO charges (order_id, amount, currency) `
	insertCharge  = intoCharges + `VALUES ($1, $2, $3)`

	// The other systems store a claim like qgen's in the same table, but with a constant fingerprint.
	intoClaims = `INSERT INTO qgen_processed_messages ` +
		`(scope, queue, state, token, fingerprint, message_id, lease_until, updated_at, idempotency_key) `
	claimValues = `'', 'payments', 'done', '', ` +
		`'0123456789abcdef:0123456789abcdef0123456789abcdef', 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', `
	insertClaim = intoClaims + `VALUES (` + claimValues + `$1, $1, $2) ON CONFLICT DO NOTHING`
)

func key(p payments.Payment) string { return "payments:" + strconv.FormatInt(p.OrderID, 10) }

// An execer runs a statement in a system's transaction, and returns how many rows it has changed.
type execer func(query string, args ...any) (int64, error)

// An sqlExecer is a pool or a transaction of database/sql, or the transaction of a handler.
type sqlExecer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

func execerOf(ctx context.Context, tx sqlExecer) execer {
	return func(query string, args ...any) (int64, error) {
		return rowsAffected(tx.ExecContext(ctx, query, args...))
	}
}

// rowsAffected takes the results of Exec, and returns how many rows the statement changed.
func rowsAffected(result interface{ RowsAffected() (int64, error) }, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// claimAndCharge is a peer's handler for one message. It charges a payment if it can claim its key.
func claimAndCharge(exec execer, p payments.Payment) error {
	claimed, err := exec(insertClaim, time.Now().UnixMilli(), key(p))
	if err == nil && claimed == 1 {
		_, err = exec(insertCharge, p.OrderID, p.Amount, string(p.Currency))
	}
	return err
}

// chargeArrays writes the charges of a batch on PostgreSQL, with one statement.
func chargeArrays(exec execer, batch []payments.Payment) error {
	orders, amounts, currencies := columns(batch)
	const query = intoCharges + `SELECT unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::text[])`
	_, err := exec(query, orders, amounts, currencies)
	return err
}

// claimAndChargeArrays is a peer's handler for a whole batch on PostgreSQL. It runs one statement.
func claimAndChargeArrays(exec execer, batch []payments.Payment) error {
	batch = sortedAndUnique(batch)
	keys := make([]string, len(batch))
	for i, p := range batch {
		keys[i] = key(p)
	}
	orders, amounts, currencies := columns(batch)

	const query = `
		WITH claimed AS (
			` + intoClaims + `SELECT ` + claimValues + `$1, $1, unnest($2::text[])
			ON CONFLICT DO NOTHING RETURNING idempotency_key AS key
		)
		` + intoCharges + `SELECT order_id, amount, currency
		FROM unnest($2::text[], $3::bigint[], $4::bigint[], $5::text[]) AS batch (key, order_id, amount, currency)
		WHERE (key IN (SELECT key FROM claimed)) IS TRUE`
	// IS TRUE makes PostgreSQL look each key up in a hash table. It may plan a join as a nested loop, as it expects
	// an array to be short.
	_, err := exec(query, time.Now().UnixMilli(), keys, orders, amounts, currencies)
	return err
}

// sortedAndUnique returns one payment for each order, sorted by id. Transactions that claim their keys in that order
// cannot deadlock.
func sortedAndUnique(batch []payments.Payment) []payments.Payment {
	batch = slices.Clone(batch)
	slices.SortFunc(batch, func(a, b payments.Payment) int { return cmp.Compare(a.OrderID, b.OrderID) })
	return slices.CompactFunc(batch, func(a, b payments.Payment) bool { return a.OrderID == b.OrderID })
}

func columns(batch []payments.Payment) (orders, amounts []int64, currencies []string) {
	orders = make([]int64, len(batch))
	amounts = make([]int64, len(batch))
	currencies = make([]string, len(batch))
	for i, p := range batch {
		orders[i] = p.OrderID
		amounts[i] = p.Amount
		currencies[i] = string(p.Currency)
	}
	return orders, amounts, currencies
}

// sqliteRows is how many rows a statement writes on SQLite. Fewer are slower, and so are 1,000.
const sqliteRows = 100

// chargeRows writes the charges of a batch on SQLite or MySQL, with up to size rows in each statement.
func chargeRows(exec execer, batch []payments.Payment, size int) error {
	for part := range slices.Chunk(batch, size) {
		args := make([]any, 0, 3*len(part))
		for _, p := range part {
			args = append(args, p.OrderID, p.Amount, string(p.Currency))
		}
		if _, err := exec(intoCharges+values("(?, ?, ?)", len(part)), args...); err != nil {
			return err
		}
	}
	return nil
}

// claimAndChargeRows is a peer's handler for a whole batch on SQLite.
func claimAndChargeRows(ctx context.Context, tx *sql.Tx, batch []payments.Payment) error {
	var claimed []payments.Payment
	for part := range slices.Chunk(sortedAndUnique(batch), sqliteRows) {
		won, err := claimRows(ctx, tx, part)
		if err != nil {
			return err
		}
		claimed = append(claimed, won...)
	}
	return chargeRows(execerOf(ctx, tx), claimed, sqliteRows)
}

// claimRows claims the keys of different orders with one statement, and returns the payments whose keys were new.
func claimRows(ctx context.Context, tx *sql.Tx, batch []payments.Payment) (claimed []payments.Payment, _ error) {
	args := []any{time.Now().UnixMilli()}
	byKey := make(map[string]payments.Payment, len(batch))
	for _, p := range batch {
		k := key(p)
		args = append(args, k)
		byKey[k] = p
	}

	query := intoClaims + `SELECT ` + claimValues + `?1, ?1, column1 FROM (` + values("(?)", len(batch)) + `)
		WHERE TRUE ON CONFLICT DO NOTHING RETURNING idempotency_key`
	rows, err := tx.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var k string
		if err := rows.Scan(&k); err != nil {
			return nil, err
		}
		claimed = append(claimed, byKey[k])
	}
	return claimed, rows.Err()
}

// values returns a VALUES clause that has a row n times.
func values(row string, n int) string { return "VALUES " + row + strings.Repeat(", "+row, n-1) }

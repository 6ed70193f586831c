package storetest

import (
	"fmt"
	"testing"
	"time"
)

// Sweep measures one call of Sweep with few expired claims, and then with ten times as many. In each
// case, the same number of older claims must be kept because they have open dead letters.
func Sweep(b *testing.B, db DB) {
	ctx := b.Context()
	db.Pool().MustExecContext(ctx, "CREATE TABLE digits (n INTEGER)")
	db.Pool().MustExecContext(ctx, "INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)")

	for _, expired := range []int{20_000, 200_000} {
		queue := fmt.Sprint("q", expired)
		insertOldClaims(b, db, queue, 2*expired)
		insertDeadLetters(b, db, queue, expired)
		sweep := func(b *testing.B) {
			swept, err := db.Sweep(ctx, "", queue, time.Hour)
			OK(b, err)
			if swept == 0 {
				b.Fatal("nothing is left to sweep; pass -benchtime 100x")
			}
		}

		sweep(b) // The first call passes over the claims that must be kept.
		b.Run(fmt.Sprint("expired=", expired), func(b *testing.B) {
			for b.Loop() {
				sweep(b)
			}
		})
	}
}

// insertOldClaims inserts done claims whose updated_at counts up from 0. It needs the table digits.
func insertOldClaims(b *testing.B, db DB, queue string, count int) {
	const insert10000 = `INSERT INTO qgen_processed_messages
		SELECT '', CONCAT('%[1]s:', n + %[2]d), '%[1]s', 'done', '', 0, '', '', n + %[2]d
		FROM (
			SELECT a.n + 10 * b.n + 100 * c.n + 1000 * d.n AS n FROM digits a, digits b, digits c, digits d
		) AS numbers`
	for from := 0; from < count; from += 10_000 {
		db.Pool().MustExecContext(b.Context(), fmt.Sprintf(insert10000, queue, from))
	}
}

// insertDeadLetters inserts an open dead letter for each of the oldest claims of a queue.
func insertDeadLetters(b *testing.B, db DB, queue string, count int) {
	const insert = `INSERT INTO qgen_dead_letters (
			id, open_as, scope, queue, message_id, idempotency_key, attempts, reason,
			sent_at, failed_at, lane, retention_seconds, redrivable, external_effect, last_error, body)
		SELECT idempotency_key, idempotency_key, '', queue, '', idempotency_key, 1, 'conflict',
			0, 0, '', 0, 1, 0, '', ''
		FROM qgen_processed_messages WHERE queue = '%s' AND updated_at < %d`
	db.Pool().MustExecContext(b.Context(), fmt.Sprintf(insert, queue, count))
}

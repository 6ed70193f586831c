package storetest

import (
	"fmt"
	"testing"
	"time"
)

// Sweep measures a step of the sweep with few expired claims, and with ten times as many. As many
// again are older, and spared for their dead letters.
func Sweep(b *testing.B, db DB) {
	ctx, pool := b.Context(), db.Pool()
	pool.MustExecContext(ctx, "CREATE TABLE digits (n INTEGER)")
	pool.MustExecContext(ctx, "INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)")
	numbers := "SELECT a.n + 10 * b.n + 100 * c.n + 1000 * d.n AS n FROM digits a, digits b, digits c, digits d"
	for _, size := range []int{20_000, 200_000} {
		queue := fmt.Sprint("q", size)
		for from := 0; from < 2*size; from += 10_000 {
			pool.MustExecContext(ctx, fmt.Sprintf(`INSERT INTO qgen_processed_messages
				SELECT '', CONCAT('%s:', n + %d), '%[1]s', 'done', '', 0, '', '', n + %[2]d FROM (%s) AS numbers`, queue, from, numbers))
		}
		pool.MustExecContext(ctx, fmt.Sprintf(`INSERT INTO qgen_dead_letters (id, open_as, scope, queue, message_id,
				idempotency_key, attempts, reason, sent_at, failed_at, lane, retention_seconds, redrivable, external_effect, last_error, body)
			SELECT idempotency_key, idempotency_key, '', queue, '', idempotency_key, 1, 'conflict', 0, 0, '', 0, 1, 0, '', ''
			FROM qgen_processed_messages WHERE queue = '%s' AND updated_at < %d`, queue, size))
		step := func(b *testing.B) {
			swept, err := db.Sweep(ctx, "", queue, time.Hour)
			OK(b, err)
			if swept == 0 {
				b.Fatal("nothing is left to sweep; pass -benchtime 100x")
			}
		}
		step(b) // passes over those that are spared
		b.Run(fmt.Sprint("expired=", size), func(b *testing.B) {
			for b.Loop() {
				step(b)
			}
		})
	}
}

package claims

import (
	"context"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// canBeSwept is the condition for a claim that has been done for longer than keep_claims, unless a
// dead letter with its key is open or was redriven within that time. Both arguments are keep_claims.
const canBeSwept = `state = 'done' AND updated_at < {now} - ? AND NOT EXISTS (
	SELECT 1 FROM qgen_dead_letters d
	WHERE d.scope = qgen_processed_messages.scope AND d.idempotency_key = qgen_processed_messages.idempotency_key
		AND (d.open_as IS NOT NULL OR d.redriven_at > {now} - ?))`

type sweptQueue struct{ scope, queue string }

// Sweep implements [driver.Claims]. Each call continues where the last one ended, and deletes by key.
// So its cost grows neither with the claims that are left nor with those that must be kept.
func (t *Table) Sweep(ctx context.Context, scope, queue string, keep time.Duration) (int, error) {
	swept := sweptQueue{scope: scope, queue: queue}
	keepMillis := sqldb.Millis(keep)
	var from int64
	if last, ok := t.sweptUpTo.LoadAndDelete(swept); ok {
		from = last.(int64)
	}

	keys, upTo, err := t.keysToSweep(ctx, swept, keepMillis, from)
	if err == nil && len(keys) == 0 && from > 0 {
		// Start over, as a claim that had to be kept before may be free to go now.
		keys, upTo, err = t.keysToSweep(ctx, swept, keepMillis, 0)
	}
	if err != nil || len(keys) == 0 {
		return 0, err
	}

	// The statement does not name the queue, or the database might search the index of ages for each key.
	const condition = `scope = ? AND ` + canBeSwept
	query := t.db.Dialect().DeleteListed("qgen_processed_messages", "idempotency_key", len(keys), condition)
	args := slices.Concat(keys, []any{scope, keepMillis, keepMillis})
	err = t.db.Write(ctx, sqldb.Normal, func(r sqldb.Runner) error {
		return r.Exec(query, r.WithFreshPlan(args...)...)
	})
	if err != nil {
		return 0, err
	}
	t.sweptUpTo.Store(swept, upTo)
	return len(keys), nil
}

// keysToSweep returns the keys of the oldest claims that can be swept, among those whose updated_at is
// at least from. It also returns the updated_at of the last of them.
func (t *Table) keysToSweep(
	ctx context.Context, q sweptQueue, keepMillis, from int64,
) (keys []any, upTo int64, _ error) {
	const query = `SELECT idempotency_key, updated_at FROM qgen_processed_messages
		WHERE queue = ? AND scope = ? AND updated_at >= ? AND ` + canBeSwept + ` ORDER BY updated_at LIMIT ?`
	err := t.db.Read(ctx, func(r sqldb.Runner) error {
		var key string
		keys = nil
		args := r.WithFreshPlan(q.queue, q.scope, from, keepMillis, keepMillis, sqldb.ShortList)
		return r.Each(query, args, []any{&key, &upTo}, func() { keys = append(keys, key) })
	})
	return keys, upTo, err
}

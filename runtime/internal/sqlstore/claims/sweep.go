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

// A Guard keeps one step of a sweep from deleting the claims that waiting messages may need.
type Guard interface {
	// Columns returns further columns for the query that finds old claims, with their arguments and destinations. A
	// database computes them once, and only if the query has a row. So they cost an idle queue nothing.
	Columns() (columns string, args, dest []any)
	// Cutoff is called once the columns have been read. Only claims that were done before its result are deleted.
	Cutoff(ctx context.Context) (millis int64, err error)
}

// Sweep implements [driver.Claims]. Each call continues where the last one ended, and deletes by key.
// So its cost grows neither with the claims that are left nor with those that must be kept.
func (t *Table) Sweep(ctx context.Context, scope, queue string, keep time.Duration, guard Guard) (int, error) {
	swept := sweptQueue{scope: scope, queue: queue}
	keepMillis := sqldb.Millis(keep)
	var from int64
	if last, ok := t.sweptUpTo.LoadAndDelete(swept); ok {
		from = last.(int64)
	}

	keys, upTo, err := t.keysToSweep(ctx, swept, keepMillis, from, guard)
	if err == nil && len(keys) == 0 && from > 0 {
		// Start over, as a claim that had to be kept before may be free to go now.
		keys, upTo, err = t.keysToSweep(ctx, swept, keepMillis, 0, guard)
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
	ctx context.Context, q sweptQueue, keepMillis, from int64, guard Guard,
) (keys []any, upTo int64, _ error) {
	type claim struct {
		key    string
		doneAt int64
	}
	columns, guardArgs, guardDest := guard.Columns()
	query := `SELECT idempotency_key, updated_at, ` + columns + ` FROM qgen_processed_messages
		WHERE queue = ? AND scope = ? AND updated_at >= ? AND ` + canBeSwept + ` ORDER BY updated_at LIMIT ?`
	args := slices.Concat(guardArgs, []any{q.queue, q.scope, from, keepMillis, keepMillis, sqldb.ShortList})
	query, args = t.db.Dialect().Inline(query, args...)
	var old []claim
	err := t.db.Read(ctx, func(r sqldb.Runner) error {
		var c claim
		old = nil
		dest := append([]any{&c.key, &c.doneAt}, guardDest...)
		return r.Each(query, r.WithFreshPlan(args...), dest, func() { old = append(old, c) })
	})
	if err != nil || len(old) == 0 {
		return nil, 0, err
	}

	cutoff, err := guard.Cutoff(ctx)
	if err != nil {
		return nil, 0, err
	}
	for _, c := range old {
		if c.doneAt < cutoff {
			keys, upTo = append(keys, c.key), c.doneAt
		}
	}
	return keys, upTo, nil
}

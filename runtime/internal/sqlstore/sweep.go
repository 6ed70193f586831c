package sqlstore

import (
	"context"
	"slices"
	"time"
)

// Sweep implements [driver.Claims]. Each step goes on where the last one ended, and deletes by key,
// so that its cost grows neither with the claims that are left nor with those that were spared.
func (s *Store) Sweep(ctx context.Context, scope, queue string, keep time.Duration) (int, error) {
	position := [2]string{scope, queue}
	var from int64
	if last, ok := s.sweptUpTo.LoadAndDelete(position); ok {
		from = last.(int64)
	}
	keys, upTo, err := s.expiredKeys(ctx, scope, queue, keep, from)
	if len(keys) == 0 && err == nil && from > 0 { // A claim that was spared may have expired since.
		keys, upTo, err = s.expiredKeys(ctx, scope, queue, keep, 0)
	}
	if len(keys) == 0 || err != nil {
		return 0, err
	}
	// This does not name the queue, or the database could search the index of ages for each key.
	_, err = s.change(ctx, ordinary,
		s.dialect.DeleteClaims+` WHERE scope = ? AND `+isExpired+` AND idempotency_key IN `+Placeholders(len(keys)),
		s.dialect.anew(slices.Concat([]any{scope, millis(keep), millis(keep)}, keys)...)...)
	if err != nil {
		return 0, err
	}
	s.sweptUpTo.Store(position, upTo)
	return len(keys), nil
}

// isExpired is the condition for a claim that may be swept. Both its arguments are keep_claims.
const isExpired = `state = 'done' AND updated_at < {now} - ? AND NOT EXISTS (
	SELECT 1 FROM qgen_dead_letters d
	WHERE d.scope = qgen_processed_messages.scope AND d.idempotency_key = qgen_processed_messages.idempotency_key
		AND (d.open_as IS NOT NULL OR d.redriven_at > {now} - ?))`

// expiredKeys returns the oldest expired claims that were updated at from or later, and the time of the last.
func (s *Store) expiredKeys(ctx context.Context, scope, queue string, keep time.Duration, from int64,
) (keys []any, upTo int64, _ error) {
	err := s.read(ctx, func(r runner) error {
		var key string
		keys = nil
		return r.each(`SELECT idempotency_key, updated_at FROM qgen_processed_messages
			WHERE queue = ? AND scope = ? AND updated_at >= ? AND `+isExpired+` ORDER BY updated_at LIMIT ?`,
			r.dialect.anew(queue, scope, from, millis(keep), millis(keep), MaxList),
			[]any{&key, &upTo}, func() { keys = append(keys, key) })
	})
	return keys, upTo, err
}

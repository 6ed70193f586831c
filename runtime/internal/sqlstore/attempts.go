package sqlstore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// keepAttempts is how long a record outlives its last change. A crash between an ack and the
// record's deletion leaves it behind, and so does a program that keeps no log.
const keepAttempts = 30 * 24 * time.Hour

// hashOf returns a name of 64 ASCII letters and digits for a list of texts.
func hashOf(texts ...string) string {
	var joined []byte
	for _, text := range texts {
		joined = fmt.Appendf(joined, "%d:%s", len(text), text)
	}
	sum := sha256.Sum256(joined)
	return hex.EncodeToString(sum[:])
}

// Attempts implements [driver.AttemptLog].
func (s *Store) Attempts(ctx context.Context, scope, queue, messageID string) (a driver.Attempts, _ error) {
	if s.notMigrated != nil {
		return a, s.notMigrated
	}
	err := s.read(ctx, func(r runner) error {
		_, err := r.first(`SELECT delivery, failures, interruptions, running, alone FROM qgen_attempts WHERE id = ?`,
			[]any{hashOf(scope, queue, messageID)}, &a.Delivery, &a.Failures, &a.Interruptions, &a.Running, &a.Alone)
		return err
	})
	return a, err
}

// RecordAttempts implements [driver.AttemptLog].
func (s *Store) RecordAttempts(ctx context.Context, scope, queue, messageID string, a driver.Attempts) error {
	if s.notMigrated != nil {
		return s.notMigrated
	}
	values := []any{a.Delivery, a.Failures, a.Interruptions, bit(a.Running), bit(a.Alone)}
	_, err := s.change(ctx, ordinary,
		`INSERT INTO qgen_attempts (id, delivery, failures, interruptions, running, alone, updated_at)
		VALUES (?, ?, ?, ?, ?, ?, {now}) `+s.dialect.orUpdate("id")+`
		delivery = ?, failures = ?, interruptions = ?, running = ?, alone = ?, updated_at = {now}`,
		slices.Concat([]any{hashOf(scope, queue, messageID)}, values, values)...)
	return err
}

// ForgetAttempts implements [driver.AttemptLog].
func (s *Store) ForgetAttempts(ctx context.Context, scope, queue string, messageIDs []string) error {
	if s.notMigrated != nil {
		return s.notMigrated
	}
	return s.write(ctx, renewal, func(r runner) error {
		for part := range slices.Chunk(messageIDs, s.dialect.maxList()) {
			var ids []any
			for _, id := range part {
				ids = append(ids, hashOf(scope, queue, id))
			}
			err := r.exec(`DELETE FROM qgen_attempts WHERE id IN `+Placeholders(len(ids)), r.dialect.anew(ids...)...)
			if err != nil {
				return err
			}
		}
		return s.forgetOldAttempts(r)
	})
}

// forgetOldAttempts deletes a few records that were left behind, at most once an hour.
func (s *Store) forgetOldAttempts(r runner) error {
	hour := time.Now().Unix() / 3600
	if s.attemptsSweptIn.Swap(hour) == hour {
		return nil
	}
	var ids []any
	var id string
	err := r.each(`SELECT id FROM qgen_attempts WHERE updated_at < {now} - ? LIMIT ?`,
		[]any{millis(keepAttempts), r.dialect.maxList()}, []any{&id}, func() { ids = append(ids, id) })
	if len(ids) == 0 || err != nil {
		return err
	}
	return r.exec(`DELETE FROM qgen_attempts WHERE id IN `+Placeholders(len(ids)), ids...)
}

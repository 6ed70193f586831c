package sqlstore

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Bury implements [driver.DeadLetters].
func (s *Store) Bury(ctx context.Context, d driver.DeadLetter, from driver.Origin) error {
	// The column open_as is unique while the letter is open, and NULL afterwards.
	openAs := sha256.Sum256(fmt.Appendf(nil, "%d:%s%d:%s%d:%s%s", len(d.Scope), d.Scope, len(d.Queue), d.Queue, len(d.MessageID), d.MessageID, d.Body))
	_, err := s.change(ctx, ordinary, `INSERT INTO qgen_dead_letters
		(id, open_as, scope, queue, message_id, idempotency_key, body, attempts, reason, last_error, sent_at, failed_at, alert_at,
			lane, retention_seconds, redrivable, external_effect)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {now}, {now}, ?, ?, ?, ?) {if new}`,
		rand.Text(), hex.EncodeToString(openAs[:]), d.Scope, d.Queue, d.MessageID, d.Key, blob(d.Body),
		d.Attempts, string(d.Reason), d.LastError, d.SentAt.UnixMilli(),
		s.lane(from.Route, d.Queue), int64(from.Queue.Retention/time.Second), bit(from.Route.Check(from.Queue) == nil), bit(from.External))
	header := encodeHeader(from.Route, nil)
	if err != nil || header == nil || s.notMigrated != nil {
		return err
	}
	// After a crash before this statement the message comes again, and so does this call.
	_, err = s.change(ctx, ordinary, `INSERT INTO qgen_dead_letter_headers (id, header)
		SELECT id, ? FROM qgen_dead_letters WHERE open_as = ? {if new}`, header, hex.EncodeToString(openAs[:]))
	return err
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// NextAlert implements [driver.DeadLetters].
func (s *Store) NextAlert(ctx context.Context, scope, queue string, lease time.Duration) (*driver.DeadLetter, error) {
	for {
		d := driver.DeadLetter{Scope: scope, Queue: queue}
		var sentAt, failedAt int64
		var due bool
		err := s.read(ctx, func(r runner) (err error) {
			due, err = r.first(`SELECT id, message_id, idempotency_key, body, attempts, reason, last_error, sent_at, failed_at
				FROM qgen_dead_letters WHERE scope = ? AND queue = ? AND alert_at <= {now} ORDER BY alert_at LIMIT 1`,
				[]any{scope, queue}, &d.ID, &d.MessageID, &d.Key, &d.Body, &d.Attempts, &d.Reason, &d.LastError, &sentAt, &failedAt)
			return err
		})
		if !due || err != nil {
			return nil, err
		}
		ours, err := s.change(ctx, ordinary, `UPDATE qgen_dead_letters SET alert_at = {now} + ? WHERE id = ? AND alert_at <= {now}`, millis(lease), d.ID)
		if err != nil {
			return nil, err
		}
		if ours {
			d.SentAt, d.FailedAt = time.UnixMilli(sentAt).UTC(), time.UnixMilli(failedAt).UTC()
			return &d, nil
		}
	}
}

// Alerted implements [driver.DeadLetters].
func (s *Store) Alerted(ctx context.Context, id string) error {
	_, err := s.change(ctx, renewal, `UPDATE qgen_dead_letters SET alert_at = NULL WHERE id = ?`, id)
	return err
}

package deadletters

import (
	"context"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// NextAlert implements [driver.DeadLetters].
func (t *Table) NextAlert(ctx context.Context, scope, queue string, lease time.Duration) (*driver.DeadLetter, error) {
	const (
		longestDue = `scope = ? AND queue = ? AND alert_at <= {now} ORDER BY alert_at`
		postpone   = `UPDATE qgen_dead_letters SET alert_at = {now} + ? WHERE id = ? AND alert_at <= {now}`
	)
	for {
		letter, err := t.firstLetter(ctx, longestDue, scope, queue)
		if err != nil || letter == nil {
			return nil, err
		}
		leased, err := t.db.Change(ctx, sqldb.Normal, postpone, sqldb.Millis(lease), letter.ID)
		if err != nil {
			return nil, err
		}
		if leased {
			return letter, nil
		}
		// Another process has taken this alert, so try the next.
	}
}

// firstLetter returns the first letter that a WHERE clause selects, or nil.
func (t *Table) firstLetter(ctx context.Context, where string, args ...any) (*driver.DeadLetter, error) {
	query := `SELECT id, scope, queue, message_id, idempotency_key, body, attempts, reason, last_error,
		sent_at, failed_at, ` + t.header() + ` FROM qgen_dead_letters d WHERE ` + where + ` LIMIT 1`
	var d driver.DeadLetter
	var found bool
	err := t.db.Read(ctx, func(r sqldb.Runner) (err error) {
		found, err = r.First(query, args,
			&d.ID, &d.Scope, &d.Queue, &d.MessageID, &d.Key, &d.Body, &d.Attempts, &d.Reason, &d.LastError,
			sqldb.ScanTime(&d.SentAt), sqldb.ScanTime(&d.FailedAt), headerScanner{&d.Header})
		return err
	})
	if err != nil || !found {
		return nil, err
	}
	return &d, nil
}

// Alerted implements [driver.DeadLetters].
func (t *Table) Alerted(ctx context.Context, id string) error {
	_, err := t.db.Change(ctx, sqldb.Urgent, `UPDATE qgen_dead_letters SET alert_at = NULL WHERE id = ?`, id)
	return err
}

// QueuesToAlert implements [driver.SharedOutbox].
func (t *Table) QueuesToAlert(ctx context.Context, scope string, reason driver.Reason) ([]string, error) {
	const query = `SELECT DISTINCT queue FROM qgen_dead_letters WHERE scope = ? AND alert_at <= {now} AND reason = ?`
	return sqldb.SelectStrings(ctx, t.db, query, scope, string(reason))
}

// FindAlerts implements [driver.AlertFinder].
func (t *Table) FindAlerts(ctx context.Context, scope string, queues []string) (due []string, _ error) {
	for part := range slices.Chunk(queues, t.db.Dialect().MaxList()) {
		query := `SELECT DISTINCT queue FROM qgen_dead_letters
			WHERE queue IN ` + sqldb.Placeholders(len(part)) + ` AND scope = ? AND alert_at <= {now}`
		args := t.db.Dialect().WithFreshPlan(append(sqldb.Args(part), scope)...)
		found, err := sqldb.SelectStrings(ctx, t.db, query, args...)
		if err != nil {
			return nil, err
		}
		due = append(due, found...)
	}
	return due, nil
}

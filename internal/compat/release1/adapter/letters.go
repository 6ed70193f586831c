package adapter

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Bury implements [driver.DeadLetters]. This store has no redrive, so each letter stays open.
func (db *DB) Bury(ctx context.Context, d driver.DeadLetter, _ driver.Origin) error {
	d.ID, d.FailedAt = rand.Text(), time.Now()
	letter, err := json.Marshal(d)
	if err != nil {
		return err
	}
	_, err = db.change(ctx, `INSERT OR IGNORE INTO letters VALUES (?, ?, ?, ?, ?, hex(?), ?, 0)`,
		d.ID, d.Scope, d.Queue, d.Key, d.MessageID, d.Body, letter)
	return err
}

// NextAlert implements [driver.DeadLetters].
func (db *DB) NextAlert(ctx context.Context, scope, queue string, lease time.Duration) (*driver.DeadLetter, error) {
	var letters [][]byte
	err := db.write(ctx, func(tx *sqlx.Tx) error {
		return tx.Select(&letters, `UPDATE letters SET alert_due = ?
			WHERE id = (SELECT id FROM letters WHERE scope = ? AND queue = ? AND alert_due <= ?)
			RETURNING letter`, in(lease), scope, queue, in(0))
	})
	if len(letters) == 0 || err != nil {
		return nil, err
	}
	letter := new(driver.DeadLetter)
	return letter, json.Unmarshal(letters[0], letter)
}

// Alerted implements [driver.DeadLetters].
func (db *DB) Alerted(ctx context.Context, id string) error {
	_, err := db.change(ctx, `UPDATE letters SET alert_due = NULL WHERE id = ?`, id)
	return err
}

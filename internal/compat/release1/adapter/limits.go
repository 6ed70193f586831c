package adapter

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime/driver"
)

// TakeSlot implements [driver.Limits].
func (db *DB) TakeSlot(ctx context.Context, s driver.Slot) (bool, error) {
	var rows int
	err := db.write(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`DELETE FROM slots WHERE scope = ? AND queue = ? AND expires <= ?`, s.Scope, s.Queue, in(0))
		if err != nil {
			return err
		}
		rows, err = change(tx, `INSERT INTO slots SELECT ?1, ?2, ?3, ?4
			WHERE (SELECT COUNT(*) FROM slots WHERE scope = ?1 AND queue = ?2) < ?5`,
			s.Scope, s.Queue, s.Token, in(s.Lease), s.Of)
		return err
	})
	return rows > 0 && err == nil, err
}

// KeepSlot implements [driver.Limits].
func (db *DB) KeepSlot(ctx context.Context, s driver.Slot) (bool, error) {
	rows, err := db.change(ctx, `UPDATE slots SET expires = ? WHERE scope = ? AND queue = ? AND token = ?`,
		in(s.Lease), s.Scope, s.Queue, s.Token)
	return rows > 0, err
}

// TakeTurn implements [driver.Limits]. It gives a turn only once that has come.
func (db *DB) TakeTurn(ctx context.Context, scope, queue string, interval time.Duration) (time.Duration, bool, error) {
	var wait time.Duration
	err := db.write(ctx, func(tx *sqlx.Tx) error {
		var next int64
		err := tx.Get(&next, `SELECT COALESCE(MAX(next), 0) FROM turns WHERE scope = ? AND queue = ?`, scope, queue)
		wait = max(time.Until(time.UnixMicro(next)), 0)
		if err != nil || wait > 0 {
			return err
		}
		_, err = tx.Exec(`REPLACE INTO turns VALUES (?, ?, ?)`, scope, queue, in(interval))
		return err
	})
	return wait, wait == 0 && err == nil, err
}

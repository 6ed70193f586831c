// Package adapter is a broker and a store as a third party could have written them for the first
// release. It stands for code that qgen cannot update, so it gets no newer feature of package
// driver: it marks no error, and has no optional interface that came later.
//
// It keeps everything in an SQLite file that one process uses, with times in microseconds.
package adapter

import (
	"context"
	"errors"
	"time"

	"github.com/jmoiron/sqlx"
	_ "modernc.org/sqlite" // registers the driver "sqlite"

	"github.com/qgen-go/qgen/runtime/driver"
)

const schema = `
CREATE TABLE messages (seq INTEGER PRIMARY KEY AUTOINCREMENT, lane, queue, id, body, attempt, sent, due, token);
CREATE INDEX messages_due ON messages (lane, due);
CREATE TABLE claims (scope, key, queue, state, token, fingerprint, expires, updated, PRIMARY KEY (scope, key));
CREATE TABLE letters (id PRIMARY KEY, scope, queue, key, message_id, body, letter, alert_due,
	UNIQUE (scope, queue, message_id, body));
CREATE TABLE slots (scope, queue, token, expires);
CREATE TABLE turns (scope, queue, next, PRIMARY KEY (scope, queue));`

// A DB is a broker and a store.
type DB struct {
	Pool      *sqlx.DB
	writeLock chan struct{}
}

var (
	_ driver.Broker       = (*DB)(nil)
	_ driver.Store        = (*DB)(nil)
	_ driver.SingleWriter = (*DB)(nil)
)

// Create makes a new database at path. Closing its Pool closes it.
func Create(ctx context.Context, path string) (*DB, error) {
	const settings = "?_txlock=immediate&_pragma=busy_timeout(60000)&_pragma=journal_mode(wal)&_pragma=synchronous(off)"
	pool, err := sqlx.Open("sqlite", path+settings)
	if err != nil {
		return nil, err
	}
	pool.SetMaxIdleConns(8)
	if _, err := pool.ExecContext(ctx, schema); err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return &DB{Pool: pool, writeLock: make(chan struct{}, 1)}, nil
}

// SingleWriter implements [driver.SingleWriter].
func (db *DB) SingleWriter() {}

// write runs work in a transaction. The context ends only the wait for it.
func (db *DB) write(ctx context.Context, work func(*sqlx.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case db.writeLock <- struct{}{}:
		defer func() { <-db.writeLock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	tx, err := db.Pool.Beginx()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// change runs one statement, and returns how many rows it changed.
func (db *DB) change(ctx context.Context, query string, args ...any) (rows int, err error) {
	err = db.write(ctx, func(tx *sqlx.Tx) error {
		rows, err = change(tx, query, args...)
		return err
	})
	return rows, err
}

func change(tx sqlx.Execer, query string, args ...any) (int, error) {
	result, err := tx.Exec(query, args...)
	if err != nil {
		return 0, err
	}
	rows, err := result.RowsAffected()
	return int(rows), err
}

// in returns the time that is d from now.
func in(d time.Duration) int64 { return time.Now().Add(d).UnixMicro() }

// blob keeps an empty body from being stored as NULL.
func blob(body []byte) []byte { return append([]byte{}, body...) }

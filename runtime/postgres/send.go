package postgres

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
)

// SendIn implements [driver.Outbox]. It accepts a pgx.Tx, a *sql.Tx or a *sqlx.Tx. An application
// passes its transaction to runtime.Config.Sender, which calls this.
func (db *DB) SendIn(ctx context.Context, tx any, r driver.Route, q driver.Queue, batch []driver.Outgoing) error {
	return db.store.SendIn(ctx, adaptTx(tx), r, q, batch)
}

// SendAllIn implements [driver.AtomicOutbox]. It accepts the same transactions as [DB.SendIn].
func (db *DB) SendAllIn(ctx context.Context, tx any, r driver.Route, batches []driver.Batch) error {
	return db.store.SendAllIn(ctx, adaptTx(tx), r, batches)
}

// CancelIn implements [driver.OutboxCanceller]. It accepts the same transactions as [DB.SendIn].
func (db *DB) CancelIn(ctx context.Context, tx any, r driver.Route, q driver.Queue, key string) (bool, error) {
	return db.store.CancelIn(ctx, adaptTx(tx), r, q, key)
}

// execOnPool returns a function that runs a statement on a connection of pool, outside any transaction. A single
// send through database/sql takes about a fifth more CPU time.
func execOnPool(pool *pgxpool.Pool) queue.ExecFunc {
	return func(ctx context.Context, query string, args ...any) (sql.Result, error) {
		for try := 1; ; try++ {
			conn, err := pool.Acquire(ctx)
			if err != nil {
				return nil, err
			}
			tag, err := conn.Exec(ctx, query, args...)
			conn.Release()

			// As database/sql does, try another connection if this one broke before anything was written to it.
			if !pgconn.SafeToRetry(err) || ctx.Err() != nil || try == 3 {
				return sqldriver.RowsAffected(tag.RowsAffected()), err
			}
		}
	}
}

// adaptTx returns a pgx.Tx in a form that the store can use, and any other value as it is.
func adaptTx(tx any) any {
	native, ok := tx.(pgx.Tx)
	if !ok {
		return tx
	}
	return sqlstore.AdapterTx{
		Exec: func(ctx context.Context, query string, args ...any) (sql.Result, error) {
			tag, err := native.Exec(ctx, query, args...)
			return sqldriver.RowsAffected(tag.RowsAffected()), err
		},
		Each: func(ctx context.Context, query string, args, dest []any, onRow func()) error {
			rows, err := native.Query(ctx, query, args...)
			if err != nil {
				return err
			}
			_, err = pgx.ForEachRow(rows, dest, func() error {
				onRow()
				return nil
			})
			return err
		},
	}
}

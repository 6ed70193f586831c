package main

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/qgen-go/qgen/bench/payments"
)

// openPool opens a pool for River or watermill-sql. It is as large as qgen's, counting qgen's spare connections.
func openPool(ctx context.Context, dsn string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	config.MaxConns = 18
	return pgxpool.NewWithConfig(ctx, config)
}

// chargeAlone claims and charges a payment in a transaction of its own.
func chargeAlone(ctx context.Context, pool *pgxpool.Pool, p payments.Payment, handled func(payments.Payment)) error {
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		exec := func(query string, args ...any) (int64, error) {
			tag, err := tx.Exec(ctx, query, args...)
			return tag.RowsAffected(), err
		}
		return claimAndCharge(exec, p, handled)
	})
}

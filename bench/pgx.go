package main

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/qgen-go/qgen/bench/payments"
)

// openPool opens a pool for a peer. It is as large as qgen's, counting qgen's spare connections.
func openPool(ctx context.Context, dsn string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	config.MaxConns = 18
	return pgxpool.NewWithConfig(ctx, config)
}

// A pgxRunner is a pool or a transaction of pgx.
type pgxRunner interface {
	Exec(ctx context.Context, query string, args ...any) (pgconn.CommandTag, error)
}

func pgxExecer(ctx context.Context, on pgxRunner) execer {
	return func(query string, args ...any) (int64, error) {
		tag, err := on.Exec(ctx, query, args...)
		return tag.RowsAffected(), err
	}
}

// chargeAlone claims and charges a payment in a transaction of its own.
func chargeAlone(ctx context.Context, pool *pgxpool.Pool, p payments.Payment) error {
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { return claimAndCharge(pgxExecer(ctx, tx), p) })
}

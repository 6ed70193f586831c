package main

import (
	"context"
	"database/sql"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/qgen-go/qgen/bench/payments"
)

// noQueue shows the limit for any queue. It writes the same claims and charges in batches, from payments that wait in
// memory and need no decoding.
type noQueue struct {
	size    int // the number of messages in a transaction
	writers int // the number of transactions at once

	db      *database
	waiting []payments.Payment
}

func (q noQueue) open(_ context.Context, db *database) (system, error) {
	db.pool.SetMaxIdleConns(workers)
	q.db = db
	return &q, nil
}

func (q *noQueue) send(_ context.Context, batch []payments.Payment) error {
	q.waiting = append(q.waiting, batch...)
	return nil
}

func (q *noQueue) stored(context.Context, *database) (int, error) { return len(q.waiting), nil }

func (q *noQueue) consume(ctx context.Context, handled func(payments.Payment)) error {
	var writers errgroup.Group
	writers.SetLimit(q.writers)
	for batch := range slices.Chunk(q.waiting, q.size) {
		writers.Go(func() error { return q.write(context.WithoutCancel(ctx), batch) })
	}
	if err := writers.Wait(); err != nil {
		return err
	}
	for _, p := range q.waiting {
		handled(p)
	}
	return nil
}

func (q *noQueue) write(ctx context.Context, batch []payments.Payment) error {
	if q.db.on == onPostgres {
		return claimAndChargeArrays(execerOf(ctx, q.db.pool), batch)
	}
	return transact(ctx, q.db.pool, func(tx *sql.Tx) error { return claimAndChargeRows(ctx, tx, batch) })
}

// pending is always false, as consume calls handled only after the last commit.
func (*noQueue) pending(context.Context, *database) (bool, error) { return false, nil }

func (*noQueue) close() {}

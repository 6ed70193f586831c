package main

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/bench/payments"
)

// steadyBacklog is how many messages the producer of a steady load keeps waiting. It lets each worker fetch in full.
const steadyBacklog = 2 * workers * largeBatch

// These name the two rates of the step snapshot.
const (
	withoutSnapshot = ", without a snapshot"
	withSnapshot    = ", with an old snapshot"
)

// underSnapshot sends and consumes without a pause, while another transaction holds a snapshot, which keeps PostgreSQL
// from removing dead rows. It measures the rate in the last tenth of that time, and for as long before it begins.
func (b *bench) underSnapshot(ctx context.Context, c contender) error {
	return b.withSystem(ctx, c, func(db *database, s system) error {
		var handled atomic.Int64
		sent := 0
		produce := func(ctx context.Context) error {
			for ctx.Err() == nil {
				if sent-int(handled.Load()) >= steadyBacklog {
					time.Sleep(5 * time.Millisecond)
					continue
				}
				if err := s.send(context.WithoutCancel(ctx), b.workload(0).payments(sent, largeBatch)); err != nil {
					return err
				}
				sent += largeBatch
			}
			return nil
		}
		observe := func(ctx context.Context) error { return b.observeSnapshot(ctx, db, c, &handled) }

		err := consumeDuring(ctx, s, func(payments.Payment) { handled.Add(1) }, func(ctx context.Context) error {
			if err := runDuring(ctx, produce, observe); err != nil {
				return err
			}
			return awaitAcks(ctx, db, s)
		})
		return errors.Join(err, db.wantCharges(ctx, sent))
	})
}

// observeSnapshot holds the snapshot, and records how fast handled grows before that and at its end.
func (b *bench) observeSnapshot(ctx context.Context, db *database, c contender, handled *atomic.Int64) error {
	part := b.snapshot / 10
	recordRate := func(when string) error {
		start := time.Now()
		before := handled.Load()
		err := sleep(ctx, part)
		b.results.record(steadyRate, c.String()+when, float64(handled.Load()-before)/time.Since(start).Seconds())
		return err
	}

	warmUp := part / 5
	if err := errors.Join(sleep(ctx, warmUp), recordRate(withoutSnapshot)); err != nil {
		return err
	}

	tx, err := db.pool.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, `SELECT 1`); err != nil { // The first statement takes the snapshot.
		return err
	}

	if err := sleep(ctx, b.snapshot-part); err != nil {
		return err
	}
	if err := b.profile(func() error { return recordRate(withSnapshot) }); err != nil {
		return err
	}
	return tx.Commit() // This fails if the server has ended the transaction early.
}

package main

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/qgen-go/qgen/bench/payments"
	"github.com/qgen-go/qgen/runtime"
)

// blockedCustomer is the order key that a dead letter blocks. No payment of the workload has it.
const blockedCustomer = "123e4567-e89b-12d3-a456-999999999999"

// blockKey makes a dead letter on an ordered queue, with n messages waiting behind it.
func (q qgen) blockKey(ctx context.Context, db *database, n int) error {
	batch := make([]payments.Payment, n+1)
	for i := range batch {
		batch[i] = payment(firstOrder)
		batch[i].OrderID = int64(-1 - i)
		batch[i].Customer = blockedCustomer
	}
	if err := q.send(ctx, batch); err != nil {
		return err
	}

	running, stop := context.WithCancel(ctx)
	group, running := errgroup.WithContext(running)
	group.Go(func() error { return q.consume(running, nil) })
	group.Go(func() error {
		defer stop()
		return awaitNoRow(running, db, q.pendingQuery())
	})
	return group.Wait()
}

var errBlocks = runtime.Permanent(errors.New("this payment blocks its key"))

// wantWaiting returns an error unless n messages are left.
func (db *database) wantWaiting(ctx context.Context, n int) error {
	var left int
	err := db.pool.QueryRowContext(ctx, `SELECT COUNT(*) FROM qgen_messages`).Scan(&left)
	if err == nil && left != n {
		err = fmt.Errorf("%d messages wait behind the blocked key, and there must be %d", left, n)
	}
	return err
}

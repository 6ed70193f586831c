package main

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

// blockedCustomer is the order key that a dead letter blocks. No payment of the workload has it.
const blockedCustomer = "123e4567-e89b-12d3-a456-999999999999"

var errBlocks = runtime.Permanent(errors.New("this payment blocks its key"))

// blockKey makes a dead letter on an ordered queue, with n messages waiting behind it.
func (q qgen) blockKey(ctx context.Context, db *database, n int) error {
	batch := workload{}.payments(0, n+1)
	for i := range batch {
		batch[i].OrderID = int64(-1 - i)
		batch[i].Customer = blockedCustomer
	}
	if err := q.send(ctx, batch); err != nil {
		return err
	}
	return consumeDuring(ctx, q, nil, func(ctx context.Context) error { return awaitAcks(ctx, db, q) })
}

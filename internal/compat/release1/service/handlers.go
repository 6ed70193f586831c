package main

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime"
)

func consume(ctx context.Context, cfg runtime.Config) error {
	var h handlers
	return runtime.Run(ctx, cfg, NewPaymentsConsumer(h), NewReceiptsConsumer(h), NewPayoutsConsumer(h))
}

// handlers record each effect in a table without a unique key, so that a doubled effect shows.
type handlers struct{}

func record(ctx context.Context, tx runtime.Tx, kind string, order int64) error {
	const insert = `INSERT INTO effects (kind, order_id, build) VALUES (?, ?, ?)`
	_, err := tx.ExecContext(ctx, tx.Rebind(insert), kind, order, *build)
	return err
}

// HandleCharge writes and sends before it fails, so that a failure has something to roll back.
func (handlers) HandleCharge(ctx context.Context, tx runtime.Tx, msg Charge, d runtime.Delivery) error {
	if err := record(ctx, tx, "charge", msg.OrderID); err != nil {
		return err
	}
	if err := NewReceiptsProducer(tx).SendReceipt(ctx, Receipt{OrderID: msg.OrderID}); err != nil {
		return err
	}
	failsHere := msg.FailsOn != nil && *msg.FailsOn == *build
	switch {
	case failsHere && msg.Permanently != nil:
		return runtime.Permanent(errors.New("this build refuses the charge of 5 €"))
	case failsHere:
		return errors.New("this build cannot make the charge")
	case msg.Flaky != nil && d.Attempt == 1:
		return errors.New("the first attempt fails")
	}
	return nil
}

func (handlers) HandleReceipt(ctx context.Context, msg Receipt, d runtime.Delivery) error {
	return d.Commit(ctx, func(tx runtime.Tx) error { return record(ctx, tx, "receipt", msg.OrderID) })
}

// HandlePayout leaves its effect in doubt on the release, and succeeds on any other build.
func (handlers) HandlePayout(ctx context.Context, msg Payout, d runtime.Delivery) error {
	if *build == "release" {
		return errors.New("the bank did not answer")
	}
	return d.Commit(ctx, func(tx runtime.Tx) error { return record(ctx, tx, "payout", msg.OrderID) })
}

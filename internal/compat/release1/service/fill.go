package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/driver"
)

// fill leaves these orders in the database, with two invalid bodies among the dead letters:
//
//	 1     done, with a conflict among the dead letters; a duplicate and a second conflict wait
//	 2-4   dead letters: open, discarded, and redriven
//	 5     an imported claim, whose message waits
//	 6, 7  receipts whose claims are running: under a live lease, and under an expired one
//	 8, 9  leased messages: under a live lease, and under an expired one
//	10     a message that waits for its second attempt
//	11     a delayed message
//	12     a waiting message
//	13     a message in the outbox
//	14     a payout in doubt
func fill(ctx context.Context, cfg runtime.Config, db database) error {
	const create = `CREATE TABLE effects (kind VARCHAR(20), order_id BIGINT, build VARCHAR(20))`
	if _, err := db.Pool().ExecContext(ctx, create); err != nil {
		return err
	}
	steps := []func(context.Context, runtime.Config, database) error{
		fillByConsuming, fillAsOperator, fillRunning, fillLeased, fillWaiting,
	}
	for _, step := range steps {
		if err := step(ctx, cfg, db); err != nil {
			return err
		}
	}
	return nil
}

func order(id, amount int64) Charge {
	return Charge{OrderID: id, Amount: amount, Customer: &Customer{Name: "Zoë"}}
}

func fillByConsuming(ctx context.Context, cfg runtime.Config, db database) error {
	charges := []Charge{order(1, 100), order(1, 200)}
	for id := int64(2); id <= 4; id++ {
		refused := order(id, 100)
		refused.FailsOn, refused.Permanently = build, new(true)
		charges = append(charges, refused)
	}
	payments := NewPaymentsProducer(cfg)
	err := errors.Join(
		payments.SendChargeBatch(ctx, charges),
		payments.SendRaw(ctx, []byte("not JSON")),
		payments.SendRaw(ctx, []byte("\x00\xff'\\")),
		NewPayoutsProducer(cfg).SendPayout(ctx, Payout{OrderID: 14}),
	)
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		for left := 1; left > 0; time.Sleep(10 * time.Millisecond) {
			if db.Pool().GetContext(ctx, &left, `SELECT COUNT(*) FROM qgen_messages`) != nil {
				return
			}
		}
	}()
	cfg.Workers = 1 // so that the first of the two amounts of order 1 is the one that is charged
	return consume(ctx, cfg)
}

func fillAsOperator(ctx context.Context, _ runtime.Config, db database) error {
	operator, err := admin.New(db)
	if err != nil {
		return err
	}
	_, discardErr := operator.Discard(ctx, admin.Filter{Key: "payments:3"}, admin.Options{})
	_, importErr := operator.Import(ctx, "", "payments", []string{"payments:5"})
	return errors.Join(discardErr, importErr)
}

// fillRunning makes the calls of a process that dies while it runs two external handlers.
func fillRunning(ctx context.Context, cfg runtime.Config, db database) error {
	for id, lease := range map[int64]time.Duration{6: time.Hour, 7: time.Millisecond} {
		token := fmt.Sprint("token-", id)
		_, claimErr := db.Acquire(ctx, driver.Bid{
			Key: fmt.Sprint("receipts:", id), Queue: "receipts", MessageID: "earlier", Token: token, Lease: lease,
		})
		_, slotErr := db.TakeSlot(ctx, driver.Slot{Queue: "receipts", Of: 4, Token: token, Lease: lease})
		sendErr := NewReceiptsProducer(cfg).SendReceipt(ctx, Receipt{OrderID: id})
		if err := errors.Join(claimErr, slotErr, sendErr); err != nil {
			return err
		}
	}
	return nil
}

func fillLeased(ctx context.Context, cfg runtime.Config, db database) error {
	charges := []Charge{order(8, 100), order(9, 100), order(10, 100)}
	if err := NewPaymentsProducer(cfg).SendChargeBatch(ctx, charges); err != nil {
		return err
	}
	for i, lease := range []time.Duration{time.Hour, time.Second, time.Hour} {
		sub, err := db.Subscribe(ctx, driver.Consumer{Queue: driver.Queue{Name: "payments"}, Lease: lease})
		if err != nil {
			return err
		}
		msgs, err := sub.Fetch(ctx, 1)
		if err == nil && i == 2 {
			err = sub.Settle(ctx, []driver.Settlement{{Message: msgs[0], Action: driver.Retry, Error: "busy"}})
		}
		if err := errors.Join(err, sub.Close()); err != nil {
			return err
		}
	}
	time.Sleep(time.Second) // until the short lease has expired
	return nil
}

func fillWaiting(ctx context.Context, cfg runtime.Config, db database) error {
	operator, err := admin.New(db)
	if err != nil {
		return err
	}
	_, redriveErr := operator.Redrive(ctx, admin.Filter{Key: "payments:4"}, admin.Options{})
	payments := NewPaymentsProducer(cfg)
	return errors.Join(
		redriveErr,
		payments.SendChargeBatch(ctx, []Charge{order(1, 100), order(1, 300), order(5, 100), order(12, 100)}),
		payments.SendCharge(ctx, order(11, 100), runtime.Delay(time.Hour)),
		inTransaction(ctx, db.Pool(), func(tx *sqlx.Tx) error {
			queue := driver.Queue{Name: "payments", Retention: 96 * time.Hour}
			return db.SendIn(ctx, tx, driver.Route{Relay: true}, queue, []driver.Outgoing{{
				Body:   []byte(`{"order_id":13,"amount":100,"customer":{"name":"Zoë"}}`),
				Header: map[string]string{"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"},
			}})
		}),
	)
}

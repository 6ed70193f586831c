package main

import (
	"context"
	"fmt"
	"log"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/internal/chaos"
)

// produce sends the orders of each command "FROM TO", every ninth twice. It prints how far it has
// come each time that Send has confirmed a part.
func (a *actor) produce(ctx context.Context) error {
	a.answer(func(command string) {
		var from, to int64
		if _, err := fmt.Sscan(command, &from, &to); err != nil {
			log.Fatal(err)
		}
		for from < to {
			end := min(from+100, to)
			persist(func() error { return a.sendPart(ctx, from, end) })
			from = end
			fmt.Println(from)
		}
	})
	return nil
}

// sendPart sends about a quarter of the parts in a transaction of its own, and the others directly.
func (a *actor) sendPart(ctx context.Context, from, to int64) error {
	if from/100%4 != 0 {
		return send(ctx, a.cfg, from, to)
	}
	tx, err := a.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := send(ctx, a.cfg.Sender(tx), from, to); err != nil {
		return err
	}
	return tx.Commit()
}

func send(ctx context.Context, s runtime.Sender, from, to int64) error {
	orders := map[string][]chaos.Order{}
	for _, step := range []int64{1, 9} {
		for id := from; id < to; id++ {
			if queue := chaos.QueueOf(id); id%step == 0 {
				orders[queue] = append(orders[queue], chaos.Order{ID: id})
			}
		}
	}
	for queue, sendBatch := range map[string]func(context.Context, []chaos.Order, ...runtime.SendOption) error{
		"charges": chaos.NewChargesProducer(s).SendOrderBatch, "grouped": chaos.NewGroupedProducer(s).SendOrderBatch,
		"emails": chaos.NewEmailsProducer(s).SendOrderBatch, "payouts": chaos.NewPayoutsProducer(s).SendOrderBatch,
		"refunds": chaos.NewRefundsProducer(s).SendOrderBatch,
	} {
		if err := sendBatch(ctx, orders[queue]); err != nil {
			return err
		}
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/chaos"
)

func (a *actor) consume(ctx context.Context) error {
	file, err := os.OpenFile(a.Journal, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	logFile, err := os.OpenFile(a.Log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	j := journal{file: file, seat: a.Seat}
	a.cfg.Logger = slog.New(slog.NewTextHandler(io.MultiWriter(j, logFile), nil)).With("seat", a.Seat)
	a.cfg.Observer = j
	if a.Naive {
		wrong := naive{a.cfg.Broker, a.cfg.Store}
		a.cfg.Broker, a.cfg.Store = wrong, wrong
	}
	ctx, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		a.answer(func(command string) { log.Fatal("unknown command ", command) })
	}()
	var watching sync.WaitGroup
	watching.Go(func() { j.watchClock(ctx) })

	handler := func(queue string) transactional { return transactional{queue: queue, fails: !a.Naive, journal: j} }
	consumers := []runtime.Consumer{
		chaos.NewChargesConsumer(handler("charges")), chaos.NewGroupedConsumer(handler("grouped")),
		chaos.NewEmailsConsumer(external{"emails", j}), chaos.NewPayoutsConsumer(external{"payouts", j}),
	}
	if a.Survivor {
		consumers = append(consumers, chaos.NewRefundsConsumer(handler("refunds")))
	} else {
		consumers = append(consumers,
			chaos.NewFragileConsumer(handler("fragile")), chaos.NewFragileGroupedConsumer(handler("fragile-grouped")))
	}
	retry(func() error { return runtime.Run(ctx, a.cfg, consumers...) }) // it fails only if it cannot start
	watching.Wait()
	return errors.Join(file.Close(), logFile.Close())
}

var errPlanned = errors.New("planned failure")

func record(ctx context.Context, tx runtime.Tx, queue string, msg chaos.Order) error {
	_, err := tx.ExecContext(ctx, tx.Rebind(`INSERT INTO effects (queue, order_id) VALUES (?, ?)`), queue, msg.ID)
	return err
}

type transactional struct {
	queue   string
	fails   bool
	journal journal
}

func (h transactional) HandleOrder(ctx context.Context, tx runtime.Tx, msg chaos.Order, d runtime.Delivery) error {
	err := record(ctx, tx, h.queue, msg)
	if err == nil && chaos.SendsEmail(msg.ID) {
		err = chaos.NewEmailsProducer(tx).SendOrder(ctx, msg)
	}
	switch {
	case err != nil || !h.fails:
		return err
	case msg.Kills:
		h.journal.write("crash", h.queue, msg.ID)
		os.Exit(chaos.ExitKiller)
	case chaos.Doomed(msg.ID):
		return runtime.Permanent(errPlanned)
	case chaos.FailsOnce(msg.ID) && d.Attempt == 1:
		return errPlanned
	}
	return nil
}

type external struct {
	queue   string
	journal journal
}

func (h external) HandleOrder(ctx context.Context, msg chaos.Order, d runtime.Delivery) error {
	if chaos.FailsOnce(msg.ID) && d.Attempt == 1 {
		return runtime.NotDone(errPlanned)
	}
	// The provider is some way off, so that faults strike before and after its work.
	trip := time.Duration(msg.ID%97) * time.Millisecond
	time.Sleep(trip / 2)
	h.journal.write("call", h.queue, msg.ID, d.Key, ctx.Value(beganKey{}))
	time.Sleep(trip)
	if h.queue == "payouts" && chaos.Doomed(msg.ID) {
		return io.EOF
	}
	return d.Commit(ctx, func(tx runtime.Tx) error { return record(ctx, tx, h.queue, msg) })
}

// naive is the usual recipe: commit the claim, and then do the effect.
type naive struct {
	driver.Broker
	driver.Store
}

func (n naive) Complete(ctx context.Context, b driver.Bid, r driver.Route, work func(driver.Tx) error) (bool, error) {
	if won, err := n.Store.Complete(ctx, b, r, nil); !won || work == nil {
		return won, err
	}
	b.Key += "/effect"
	return n.Store.Complete(ctx, b, r, work)
}

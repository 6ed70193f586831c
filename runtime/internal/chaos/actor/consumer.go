package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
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
	j := journal{file}
	a.cfg.Logger = slog.New(slog.NewTextHandler(j, nil))
	if a.cfg.Observer = j; a.Naive {
		wrong := naive{a.cfg.Broker, a.cfg.Store}
		a.cfg.Broker, a.cfg.Store = wrong, wrong
	}
	ctx, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		a.answer(func(command string) { log.Fatal("unknown command ", command) })
	}()
	consumers := []runtime.Consumer{
		chaos.NewChargesConsumer(transactional{"charges", !a.Naive}), chaos.NewGroupedConsumer(transactional{"grouped", !a.Naive}),
		chaos.NewEmailsConsumer(external{"emails", j}), chaos.NewPayoutsConsumer(external{"payouts", j}),
	}
	if a.Refunds {
		consumers = append(consumers, chaos.NewRefundsConsumer(transactional{"refunds", !a.Naive}))
	}
	persist(func() error { return runtime.Run(ctx, a.cfg, consumers...) }) // it fails only if it cannot start
	return file.Close()
}

var errPlanned = errors.New("planned failure")

func record(ctx context.Context, tx runtime.Tx, queue string, msg chaos.Order) error {
	_, err := tx.ExecContext(ctx, tx.Rebind(`INSERT INTO effects (queue, order_id) VALUES (?, ?)`), queue, msg.ID)
	return err
}

type transactional struct {
	queue string
	fails bool
}

func (h transactional) HandleOrder(ctx context.Context, tx runtime.Tx, msg chaos.Order, d runtime.Delivery) error {
	err := record(ctx, tx, h.queue, msg)
	if err == nil && chaos.SendsEmail(msg.ID) {
		err = chaos.NewEmailsProducer(tx).SendOrder(ctx, msg)
	}
	switch {
	case err != nil || !h.fails:
		return err
	case chaos.Doomed(msg.ID):
		return runtime.Permanent(errPlanned)
	case chaos.FailsOnce(msg.ID) && d.Attempt == 1:
		return errPlanned
	}
	return nil
}

type external struct {
	queue string
	journal
}

func (h external) HandleOrder(ctx context.Context, msg chaos.Order, d runtime.Delivery) error {
	if chaos.FailsOnce(msg.ID) && d.Attempt == 1 {
		return runtime.NotDone(errPlanned)
	}
	// The provider is some way off, so that faults strike before and after its work.
	trip := time.Duration(msg.ID%97) * time.Millisecond
	time.Sleep(trip / 2)
	h.write("call", h.queue, msg.ID, d.Key, ctx.Value(beganKey{}))
	time.Sleep(trip)
	if h.queue == "payouts" && chaos.Doomed(msg.ID) {
		return io.EOF
	}
	return d.Commit(ctx, func(tx runtime.Tx) error { return record(ctx, tx, h.queue, msg) })
}

// A journal writes the lines of [chaos.Role.Journal]. What a write has handed to the kernel
// outlives its process.
type journal struct{ file *os.File }

type beganKey struct{}

func (j journal) write(words ...any) {
	if _, err := j.file.WriteString("\n" + fmt.Sprintln(append(words, ".")...)); err != nil {
		log.Fatal(err)
	}
}

// Write takes the consumer's log.
func (j journal) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("is made anew")) {
		j.write("repair")
	}
	return len(line), nil
}

func (journal) Send(ctx context.Context, _ driver.Queue, _ []driver.Outgoing) (context.Context, func(error)) {
	return ctx, func(error) {}
}

func (j journal) Deliver(ctx context.Context, _ driver.Queue, _ *driver.Message) (context.Context, func(driver.Result)) {
	info, err := j.file.Stat()
	if err != nil {
		log.Fatal(err)
	}
	return context.WithValue(ctx, beganKey{}, info.Size()), func(r driver.Result) {
		if r.Outcome != driver.OutcomeRetry && r.Outcome != driver.OutcomeHandedBack {
			j.write("end", r.Key, r.Outcome)
		}
	}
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

//go:build js && wasm

package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall/js"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/worker"
)

type payments struct{}

func (payments) HandleCharge(ctx context.Context, tx runtime.Tx, msg Charge, _ runtime.Delivery) error {
	return charge(ctx, tx, msg)
}

type ticks struct{}

func (ticks) HandleTick(context.Context, runtime.Tx, Tick, runtime.Delivery) error {
	return errors.New("planned failure")
}

type emails struct{}

func (emails) HandleCharge(ctx context.Context, msg Charge, d runtime.Delivery) error {
	return d.Commit(ctx, func(tx runtime.Tx) error { return charge(ctx, tx, msg) })
}

// napTime is how long the act "nap" takes. A test ends it by moving the clock.
const napTime = 5 * time.Minute

type calls struct{}

// HandleCharge has no effect that the store could see, but for its claim.
func (calls) HandleCharge(_ context.Context, msg Charge, _ runtime.Delivery) error {
	if *cmp.Or(msg.Act, new("")) == "nap" {
		time.Sleep(napTime)
	}
	return nil
}

type bulk struct{}

// HandleChargeBatch writes the size of its call as the amount of each message.
func (bulk) HandleChargeBatch(ctx context.Context, tx runtime.Tx, msgs []Charge, _ []runtime.Delivery) error {
	for _, msg := range msgs {
		msg.Amount = int64(len(msgs))
		if err := charge(ctx, tx, msg); err != nil {
			return err
		}
	}
	return nil
}

// charge writes a row for the message. The message's act makes it do something else too, before or after that.
func charge(ctx context.Context, tx runtime.Tx, msg Charge) error {
	act := *cmp.Or(msg.Act, new(""))
	switch act {
	case "read first":
		const query = `SELECT COUNT(*) + ?1 FROM charges WHERE '?' <> ?2`
		if err := tx.GetContext(ctx, &msg.Amount, query, 100, "x"); err != nil {
			return err
		}
	case "call":
		if err := callProvider(ctx, tx); err != nil {
			return err
		}
	case "returning":
		const query = `WITH one AS (SELECT 1) INSERT INTO charges SELECT 0, 0, '' FROM one RETURNING amount`
		return tx.GetContext(ctx, new(int), query)
	}

	result, err := tx.ExecContext(ctx, `INSERT INTO charges VALUES (?, ?, ?)`, msg.OrderID, msg.Amount, msg.OrderID)
	if err != nil {
		return err
	}

	switch act {
	case "fail":
		return errors.New("planned failure")
	case "panic":
		panic("planned panic")
	case "exit":
		os.Exit(3)
	case "crash":
		go panic("planned crash")
		<-ctx.Done()
	case "throw":
		js.Global().Get("JSON").Call("parse", "{")
	case "wild throw": // Reading this property throws, and package js does not catch that.
		js.Global().Get("Map").Get("prototype").Get("size")
	case "slow":
		time.Sleep(30 * time.Millisecond)
	case "nap":
		time.Sleep(napTime)
	case "send large":
		body := bytes.Repeat([]byte("x"), 127_000)
		for i := int64(0); i < msg.Amount && err == nil; i++ {
			err = NewEmailsProducer(tx).SendRaw(ctx, body)
		}
	case "read back":
		return tx.GetContext(ctx, new(int), `SELECT COUNT(*) FROM charges`)
	case "count":
		_, err = result.RowsAffected()
	case "bad write":
		_, err = tx.ExecContext(ctx, `INSERT INTO nowhere VALUES (1)`)
	case "tick":
		err = NewTicksProducer(tx).SendTick(ctx, Tick{})
	case "send":
		mails := make([]Charge, 120)
		for i := range mails {
			mails[i] = Charge{OrderID: msg.OrderID + int64(i) + 1}
		}
		err = NewEmailsProducer(tx).SendChargeBatch(ctx, mails)
	case "publish", "publish and fail":
		err = NewSalesPublisher(tx).PublishChargeBatch(ctx, sales(int(msg.Amount)))
		if err == nil && act == "publish and fail" {
			err = errors.New("planned failure")
		}
	case "header":
		err = NewEmailsProducer(tx).SendCharge(ctx, Charge{}, runtime.Header("tenant", "north"))
	case "ordered":
		err = NewStepsPublisher(tx).PublishCharge(ctx, Charge{})
	case "call":
		err = NewEmailsProducer(tx).SendCharge(ctx, Charge{OrderID: msg.OrderID})
	case "", "read first":
	default:
		err = fmt.Errorf("unknown act %q", act)
	}
	return err
}

// callProvider returns the error that the test has named in the table provider.
func callProvider(ctx context.Context, tx runtime.Tx) error {
	var answer string
	if err := tx.GetContext(ctx, &answer, `SELECT answer FROM provider`); err != nil {
		return err
	}
	return map[string]error{
		"snooze":   runtime.Snooze(time.Hour),
		"throttle": runtime.Throttle(time.Hour, errors.New("status 429")),
		"fail":     errors.New("planned failure"),
	}[answer]
}

// sales returns n messages for the topic sales.
func sales(n int) []Charge {
	msgs := make([]Charge, n)
	for i := range msgs {
		msgs[i] = Charge{OrderID: int64(1000 + i)}
	}
	return msgs
}

type products struct{ db *worker.DB }

// HandleProduct writes a row for the message. With the act "wait", it first says so in the table gates, and
// waits until the test has emptied that table.
func (p products) HandleProduct(ctx context.Context, tx runtime.Tx, msg Product, _ runtime.Delivery) error {
	act := *cmp.Or(msg.Act, new(""))
	if act == "wait" {
		_, err := p.db.Pool().ExecContext(ctx, `INSERT INTO gates VALUES (1)`)
		for closed := 1; closed > 0 && err == nil; {
			time.Sleep(5 * time.Millisecond) // Without a pause, workerd would accept no other request.
			err = tx.GetContext(ctx, &closed, `SELECT COUNT(*) FROM gates`)
		}
		if err != nil {
			return err
		}
	}

	_, err := tx.ExecContext(ctx, `INSERT INTO charges VALUES (?, ?, '')`, msg.Product, msg.Version)
	if act == "bad write" {
		_, err = tx.ExecContext(ctx, `INSERT INTO nowhere VALUES (1)`)
	}
	return err
}

func (p products) HandleProductBatch(ctx context.Context, tx runtime.Tx, msgs []Product, ds []runtime.Delivery) error {
	for i, msg := range msgs {
		if err := p.HandleProduct(ctx, tx, msg, ds[i]); err != nil {
			return err
		}
	}
	return nil
}

// middleware misbehaves for the orders 1 to 4, each in another way.
func middleware(ctx context.Context, d runtime.Delivery, next func(context.Context) error) error {
	switch strings.TrimPrefix(d.Key, d.Queue+":") {
	case "1":
		return nil
	case "2":
		_ = next(ctx)
		return next(ctx)
	case "3":
		_ = next(ctx)
		panic("planned panic")
	case "4":
		result := make(chan error)
		go func() { result <- next(ctx) }()
		return runtime.NotDone(<-result)
	}
	return next(ctx)
}

//go:build js && wasm

package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall/js"
	"time"

	"github.com/qgen-go/qgen/runtime"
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

// charge writes a row for the message. The message's act makes it do something else too, before or after that.
func charge(ctx context.Context, tx runtime.Tx, msg Charge) error {
	act := *cmp.Or(msg.Act, new(""))
	switch act {
	case "read first":
		const query = `SELECT COUNT(*) + ?1 FROM charges WHERE '?' <> ?2`
		if err := tx.GetContext(ctx, &msg.Amount, query, 100, "x"); err != nil {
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
	case "", "read first":
	default:
		err = fmt.Errorf("unknown act %q", act)
	}
	return err
}

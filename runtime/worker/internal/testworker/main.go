//go:build js && wasm

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"syscall/js"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/worker"
)

func main() { worker.Serve(setup) }

func setup(ctx context.Context, env worker.Env) (worker.App, error) {
	var db *worker.DB
	var err error
	if env.Var("STORE") == "object" {
		db, err = env.DurableObject(ctx, "OBJECTS", "store")
	} else {
		db, err = env.D1(ctx, "DB")
	}
	cfg := runtime.Config{
		Broker: env.Queues(), Store: db, Logger: slog.New(slog.DiscardHandler),
		OnDeadLetter: func(ctx context.Context, d runtime.DeadLetter) error {
			_, err := db.Pool().ExecContext(ctx, `INSERT INTO alerts VALUES (?, ?)`, d.Reason, d.Body)
			return err
		},
	}
	if env.Var("SERIAL") != "" {
		cfg.Workers = 1
	}
	return worker.App{
		Config: cfg,
		Consumers: []runtime.Consumer{
			NewPaymentsConsumer(payments{}), NewEmailsConsumer(emails{}), NewTicksConsumer(ticks{}),
			NewOnceConsumer(payments{}), NewHourlyConsumer(payments{}), NewSingleConsumer(payments{}),
		},
		Fetch: func(ctx context.Context, r worker.Request) (worker.Response, error) {
			if r.Method == "PUT" { // sends in a transaction of the application's own, and leaves the relay to the schedule
				tx := db.Pool().MustBeginTx(ctx, nil)
				return worker.Response{}, cmp.Or(NewEmailsProducer(cfg.Sender(tx)).SendRaw(ctx, r.Body), tx.Commit())
			}
			if r.Method == "DELETE" {
				return try(ctx, env, db, r.Body)
			}
			if r.Method == "PATCH" {
				return operate(ctx, cfg, string(r.Body))
			}
			return query(ctx, db, string(r.Body))
		},
	}, err
}

// try makes one call of a driver, and answers with the kinds that its error is marked with.
func try(ctx context.Context, env worker.Env, db *worker.DB, request []byte) (worker.Response, error) {
	var call struct {
		Send, Check, Open, SQL string
		Size, DelayMs          int
	}
	if err := json.Unmarshal(request, &call); err != nil {
		return worker.Response{}, err
	}
	delay := time.Duration(call.DelayMs) * time.Millisecond
	batch := []driver.Outgoing{{Body: bytes.Repeat([]byte("x"), call.Size), Delay: delay}}
	var err error
	switch checker, isChecker := any(env.Queues()).(driver.Checker); {
	case call.Send != "":
		err = env.Queues().Send(ctx, driver.Queue{Name: call.Send}, batch)
	case call.Check != "" && isChecker:
		err = checker.Check(driver.Queue{Name: call.Check}, batch)
	case call.Open != "":
		_, err = env.D1(ctx, call.Open)
	case call.SQL != "":
		_, err = db.Pool().ExecContext(ctx, call.SQL)
	}
	answer := "ok"
	if err != nil {
		answer = "error"
	}
	for name, kind := range map[string]error{
		"unavailable": driver.ErrUnavailable, "rejected": driver.ErrRejected, "misconfigured": driver.ErrMisconfigured,
	} {
		if errors.Is(err, kind) {
			answer += " " + name
		}
	}
	return worker.Response{Body: []byte(answer)}, nil
}

// operate does an operator's job, and answers with its result.
func operate(ctx context.Context, cfg runtime.Config, job string) (worker.Response, error) {
	a, err := admin.New(cfg.Store)
	if err != nil {
		return worker.Response{}, err
	}
	var result any
	switch job {
	case "status":
		result, err = a.Status(ctx)
	case "redrive":
		result, err = a.Redrive(ctx, admin.Filter{Queue: "emails"}, admin.Options{Verdict: admin.NotHappened})
		err = errors.Join(err, runtime.Maintain(ctx, cfg))
	case "discard":
		result, err = a.Discard(ctx, admin.Filter{All: true}, admin.Options{Verdict: admin.Happened})
	case "import":
		keys := make([]string, 200)
		for i := range keys {
			keys[i] = fmt.Sprint("payments:", i)
		}
		result, err = a.Import(ctx, "", "payments", keys)
	}
	body, _ := json.Marshal(result) // each of these can be
	return worker.Response{Body: body}, err
}

func query(ctx context.Context, db *worker.DB, sql string) (worker.Response, error) {
	rows, err := db.Pool().QueryxContext(ctx, sql)
	if err != nil {
		return worker.Response{Status: 400, Body: []byte(err.Error())}, nil
	}
	defer func() { _ = rows.Close() }()
	all := [][]any{}
	for rows.Next() {
		row, err := rows.SliceScan()
		if err != nil {
			return worker.Response{}, err
		}
		all = append(all, row)
	}
	if err := rows.Err(); err != nil {
		return worker.Response{Status: 400, Body: []byte(err.Error())}, nil
	}
	body, err := json.Marshal(all)
	return worker.Response{Body: body}, err
}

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

func charge(ctx context.Context, tx runtime.Tx, msg Charge) error {
	act := *cmp.Or(msg.Act, new(""))
	switch act {
	case "read first":
		if err := tx.GetContext(ctx, &msg.Amount, `SELECT COUNT(*) + ?1 FROM charges WHERE '?' <> ?2`, 100, "x"); err != nil {
			return err
		}
	case "returning":
		return tx.GetContext(ctx, new(int), `WITH one AS (SELECT 1) INSERT INTO charges SELECT 0, 0, '' FROM one RETURNING amount`)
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
	case "wild throw": // reading this property throws, and package js does not catch that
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

//go:build js && wasm

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/worker"
)

// routes are the HTTP requests through which a test reaches the Go side. The request's method chooses the route.
type routes struct {
	env worker.Env
	db  *worker.DB
	cfg runtime.Config
}

func (rs routes) serve(ctx context.Context, r worker.Request) (worker.Response, error) {
	switch r.Method {
	case "PUT":
		return worker.Response{}, rs.sendInTx(ctx, r.Body)
	case "DELETE":
		return rs.callDriver(ctx, r.Body)
	case "PATCH":
		return rs.callAdmin(ctx, string(r.Body))
	}
	return rs.query(ctx, string(r.Body))
}

// sendInTx sends in a transaction of the application's own, and leaves the relay to the schedule.
func (rs routes) sendInTx(ctx context.Context, body []byte) error {
	tx := rs.db.Pool().MustBeginTx(ctx, nil)
	sendErr := NewEmailsProducer(rs.cfg.Sender(tx)).SendRaw(ctx, body)
	return cmp.Or(sendErr, tx.Commit())
}

// callDriver makes the one call that request describes. It answers "ok", or "error" and the error's kinds.
func (rs routes) callDriver(ctx context.Context, request []byte) (worker.Response, error) {
	var call struct {
		Send, Check   string // the queue to send to, or to check a message for
		Size, DelayMs int    // of that message
		Open          string // the binding to open as D1
		SQL           string // the statement to run
		Publish       *publication
		Remind        *reminder
	}
	if err := json.Unmarshal(request, &call); err != nil {
		return worker.Response{}, err
	}
	delay := time.Duration(call.DelayMs) * time.Millisecond
	batch := []driver.Outgoing{{Body: bytes.Repeat([]byte("x"), call.Size), Delay: delay}}

	var err error
	switch {
	case call.Publish != nil:
		return worker.Response{Body: fmt.Append(nil, rs.publish(ctx, *call.Publish))}, nil
	case call.Remind != nil:
		return worker.Response{Body: describeReminder(rs.remind(ctx, *call.Remind))}, nil
	case call.Send != "":
		err = rs.env.Queues().Send(ctx, driver.Queue{Name: call.Send}, batch)
	case call.Check != "":
		err = rs.env.Queues().Check(driver.Queue{Name: call.Check}, batch)
	case call.Open != "":
		_, err = rs.env.D1(ctx, call.Open)
	case call.SQL != "":
		_, err = rs.db.Pool().ExecContext(ctx, call.SQL)
	}
	return worker.Response{Body: []byte(describeError(err))}, nil
}

// A publication describes a call of a publisher. Its answer is the text of its error, or "<nil>".
type publication struct {
	Through string // "bindings", "config" or "tx"
	Count   int    // of messages
	Header  bool   // whether they have a header
	Ordered bool   // whether the topic is one that has an ordered subscriber
}

func (rs routes) publish(ctx context.Context, p publication) (err error) {
	var sender runtime.Sender
	switch p.Through {
	case "bindings":
		sender = rs.env.Queues()
	case "config":
		sender = rs.cfg
	case "tx":
		tx := rs.db.Pool().MustBeginTx(ctx, nil)
		defer func() { err = cmp.Or(err, tx.Commit()) }()
		sender = rs.cfg.Sender(tx)
	}
	var opts []runtime.SendOption
	if p.Header {
		opts = append(opts, runtime.Header("tenant", "north"))
	}
	if p.Ordered {
		return NewStepsPublisher(sender).PublishChargeBatch(ctx, sales(p.Count), opts...)
	}
	return NewSalesPublisher(sender).PublishChargeBatch(ctx, sales(p.Count), opts...)
}

func describeError(err error) string {
	if err == nil {
		return "ok"
	}
	text := "error"
	for name, kind := range map[string]error{
		"unavailable":   driver.ErrUnavailable,
		"rejected":      driver.ErrRejected,
		"misconfigured": driver.ErrMisconfigured,
	} {
		if errors.Is(err, kind) {
			text += " " + name
		}
	}
	return text
}

// callAdmin does an operator's job, and answers with its result as JSON.
func (rs routes) callAdmin(ctx context.Context, job string) (worker.Response, error) {
	a, err := admin.New(rs.cfg.Store)
	if err != nil {
		return worker.Response{}, err
	}

	var result any
	switch job {
	case "status":
		result, err = a.Status(ctx)
	case "redrive":
		result, err = a.Redrive(ctx, admin.Filter{Queue: "emails"}, admin.Options{Verdict: admin.NotHappened})
		err = errors.Join(err, runtime.Maintain(ctx, rs.cfg))
	case "discard":
		result, err = a.Discard(ctx, admin.Filter{All: true}, admin.Options{Verdict: admin.Happened})
	case "pause":
		result, err = a.Pause(ctx, "", "payments", admin.PauseOptions{Note: "a test"})
	case "resume":
		result, err = a.Resume(ctx, "", "payments", admin.ResumeOptions{})
	case "import":
		keys := make([]string, 200)
		for i := range keys {
			keys[i] = fmt.Sprint("payments:", i)
		}
		result, err = a.Import(ctx, "", "payments", keys)
	}
	if err != nil {
		return worker.Response{}, err
	}
	body, err := json.Marshal(result)
	return worker.Response{Body: body}, err
}

// query runs a statement, and answers with its rows as JSON, or with a 400 and its error.
func (rs routes) query(ctx context.Context, sql string) (worker.Response, error) {
	rows, err := rs.db.Pool().QueryxContext(ctx, sql)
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

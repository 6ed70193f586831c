package main

import (
	"context"
	"fmt"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// useInbox is a script command that stands for the consumer of the queue ledger in the scope shop, behind another
// broker. "inbox admit KEY NUMBER..." lets messages arrive, and "inbox fail" makes the next one a dead letter.
func useInbox(ts *testscript.TestScript, _ bool, args []string) {
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	db, err := sqlite.Open(ctx, ts.MkAbs("shop.db"))
	ts.Check(err)
	defer func() { ts.Check(db.Close()) }()
	from := driver.Origin{Queue: driver.Queue{Name: "ledger"}, Route: driver.Route{Scope: "shop", Relay: true}}
	inbox, err := db.Inbox(ctx, from.Route, driver.Consumer{Queue: from.Queue, Lease: time.Minute}, driver.Order{})
	ts.Check(err)

	if args[0] == "admit" {
		for _, number := range args[2:] {
			header := map[string]string{
				driver.OrderHeader: fmt.Sprint("stream ", number, " ", args[1]),
				"tenant":           "north\x1b[2J\nid  forged",
				"Traceparent":      "00-trace",
			}
			ts.Check(inbox.Admit(ctx, []*driver.Message{{Body: []byte("{}"), Header: header}}))
		}
		return
	}

	msgs, err := inbox.Fetch(ctx, 1)
	ts.Check(err)
	m := msgs[0]
	letter := driver.DeadLetter{
		Scope: "shop", Queue: "ledger", MessageID: m.ID, Body: m.Body, Header: m.Header,
		Reason: runtime.ReasonPermanent,
	}
	_, err = inbox.Bury(ctx, m, letter, from)
	ts.Check(err)
}

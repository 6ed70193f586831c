// Events builds and starts the three services in this folder, sends them the webhooks of two orders, and prints
// what they do. The services do not depend on this program; README.md describes them.
//
//	go run ./examples/events
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/qgen-go/qgen/runtime/sqlite"
)

// A step is a webhook, and the log messages that the subscribers answer it with. An empty one is not waited for.
type step struct {
	title, webhook      string
	billing, fulfilment string
}

var steps = []step{{
	title:      "Order 1 reserves the only lamp.",
	webhook:    `{"type":"placed","order_id":1,"item":"lamp"}`,
	fulfilment: "handled a message",
}, {
	title:      "Order 2 wants a lamp too, so its first attempt fails.",
	webhook:    `{"type":"placed","order_id":2,"item":"lamp"}`,
	fulfilment: "attempt failed",
}, {
	title:   "Order 2 is paid. In fulfilment, the payment waits behind the event that failed.",
	webhook: `{"type":"paid","order_id":2,"cents":4200}`,
	billing: "handled a message",
}, {
	title:   "The same webhook is delivered again.",
	webhook: `{"type":"paid","order_id":2,"cents":4200}`,
	billing: "acked a duplicate",
}, {
	title:      "Order 1 is not held back. It frees the lamp, and order 2's events follow in order.",
	webhook:    `{"type":"cancelled","order_id":1}`,
	fulfilment: "acked a duplicate",
}}

func main() {
	// Each of these signals would otherwise end the program before it has cleaned up. SIGPIPE comes from "| head".
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	err := run(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx) // The signal has caused the error.
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "qgen-events-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	fmt.Println("Building shop, billing and fulfilment.")
	if err := build(ctx, dir, "shop", "billing", "fulfilment"); err != nil {
		return err
	}
	database := filepath.Join(dir, "events.db")
	if err := runServices(ctx, dir, database); err != nil {
		return err
	}
	return printEffects(ctx, database)
}

// runServices starts the programs in dir, goes through the steps, and stops the programs.
func runServices(ctx context.Context, dir, database string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()

	shop, billing, fulfilment := &service{name: "shop"}, &service{name: "billing"}, &service{name: "fulfilment"}
	for _, s := range []*service{shop, billing, fulfilment} {
		if err := s.start(ctx, dir, database); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.stop()) }()
	}
	listening, err := shop.await("listening")
	if err != nil {
		return err
	}

	for _, step := range steps {
		fmt.Printf("\n%s\n  %-11s %s\n", step.title, "webhook", step.webhook)
		if err := post(ctx, "http://"+listening.Address+"/webhooks/north", step.webhook); err != nil {
			return err
		}
		if _, err := billing.await(step.billing); err != nil {
			return err
		}
		if _, err := fulfilment.await(step.fulfilment); err != nil {
			return err
		}
	}
	return nil
}

func post(ctx context.Context, url, body string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusAccepted {
		return fmt.Errorf("the shop answered %s", response.Status)
	}
	return nil
}

// printEffects prints the rows that the subscribers have written.
func printEffects(ctx context.Context, database string) error {
	db, err := sqlite.Open(ctx, database)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()

	var rows []string
	err = db.Pool().SelectContext(ctx, &rows, `
		SELECT format('receipt     order %d, %d cents, tenant %s', order_id, cents, tenant) FROM receipts
		UNION ALL
		SELECT format('shipment    order %d, %s', order_id, item) FROM shipments`)
	if err != nil {
		return err
	}
	fmt.Printf("\nThe services have stopped. Their tables hold:\n  %s\n", strings.Join(rows, "\n  "))
	return nil
}

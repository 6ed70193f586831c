//go:build js && wasm

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/worker"
)

// OrderEvents handles the queue order-events.
type OrderEvents struct{}

// HandleOrderCreated writes the order and asks the warehouse to pick it. The row and the message
// commit together with the claim, in one D1 batch.
func (OrderEvents) HandleOrderCreated(ctx context.Context, tx runtime.Tx, msg OrderCreated, _ runtime.Delivery) error {
	const insert = `INSERT INTO orders (id, total_price) VALUES (?, ?)`
	if _, err := tx.ExecContext(ctx, insert, msg.Payload.ID, msg.Payload.TotalPrice); err != nil {
		return err
	}
	return NewPicksProducer(tx).SendPickRequested(ctx, PickRequested{OrderID: msg.Payload.ID})
}

// Picks handles the queue picks.
type Picks struct{ env worker.Env }

// HandlePickRequested calls the warehouse with the key. If no warehouse is configured, it only logs.
func (h Picks) HandlePickRequested(ctx context.Context, _ PickRequested, d runtime.Delivery) error {
	url := h.env.Var("WAREHOUSE_URL")
	if url == "" {
		slog.InfoContext(ctx, "WAREHOUSE_URL is not set, so this pick goes nowhere", "key", d.Key)
		return nil
	}

	reply, err := h.env.Fetch(ctx, worker.Request{
		Method: "POST",
		URL:    url,
		Header: map[string]string{"idempotency-key": d.Key},
		Body:   d.Body,
	})
	switch {
	case err != nil:
		return err
	case reply.Status < 300:
		return nil
	case reply.Status == 429:
		return runtime.RetryAfter(time.Minute, errors.New("the warehouse is busy"))
	}
	return fmt.Errorf("the warehouse answered %d", reply.Status)
}

//go:build js && wasm

package main

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/worker"
)

// OrderEvents handles the queue order-events.
type OrderEvents struct{}

// HandleOrderCreated writes the order and asks for a pick. Both commit with the claim, in one batch.
func (OrderEvents) HandleOrderCreated(ctx context.Context, tx runtime.Tx, msg OrderCreated, _ runtime.Delivery) error {
	if _, err := tx.ExecContext(ctx, `INSERT INTO orders (id, total_price) VALUES (?, ?)`, msg.Payload.ID, msg.Payload.TotalPrice); err != nil {
		return err
	}
	return NewPicksProducer(tx).SendPickRequested(ctx, PickRequested{OrderID: msg.Payload.ID})
}

// Picks handles the queue picks.
type Picks struct{ env worker.Env }

// HandlePickRequested calls the warehouse with the key, or only says so if there is none.
func (h Picks) HandlePickRequested(ctx context.Context, _ PickRequested, d runtime.Delivery) error {
	url := h.env.Var("WAREHOUSE_URL")
	if url == "" {
		slog.InfoContext(ctx, "WAREHOUSE_URL is not set, so this pick goes nowhere", "key", d.Key)
		return nil
	}
	reply, err := h.env.Fetch(ctx, worker.Request{Method: "POST", URL: url, Header: map[string]string{"idempotency-key": d.Key}, Body: d.Body})
	switch {
	case err != nil || reply.Status < 300:
		return err
	case reply.Status == 429:
		return runtime.RetryAfter(time.Minute, fmt.Errorf("the warehouse is busy"))
	}
	return fmt.Errorf("the warehouse answered %d", reply.Status)
}

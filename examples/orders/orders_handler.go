package main

import (
	"context"
	"os"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/postgres"
)

// Orders handles the queue orders.
type Orders struct{}

// HandleOrderPlaced books a shipment, with pgx, in the transaction of the claim.
func (Orders) HandleOrderPlaced(ctx context.Context, tx runtime.Tx, msg OrderPlaced, _ runtime.Delivery) error {
	const insert = `INSERT INTO shipments (order_id, process) VALUES ($1, $2)`
	_, err := postgres.Pgx(tx).Exec(ctx, insert, msg.OrderID, os.Getpid())
	return err
}

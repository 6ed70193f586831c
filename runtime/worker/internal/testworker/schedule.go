//go:build js && wasm

package main

import (
	"context"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

type yearly struct{}

func (yearly) HandleYearEnd(ctx context.Context, tx runtime.Tx, msg YearEnd, d runtime.Delivery) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO charges VALUES (0, ?, ?)`, msg.At.Year(), d.Key)
	return err
}

// A rival is an observer that sends the tick first, after the runtime has read the cursor and before it moves it.
type rival struct {
	driver.Observer // nil, so that a delivery panics
	cfg             runtime.Config
}

func (r rival) Send(ctx context.Context, _ driver.Queue, _ []driver.Outgoing) (context.Context, func(error)) {
	if err := runtime.Maintain(ctx, r.cfg, NewYearlyConsumer(yearly{})); err != nil {
		panic(err)
	}
	return ctx, func(error) {}
}

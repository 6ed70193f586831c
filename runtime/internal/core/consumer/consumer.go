// Package consumer is the loop of one queue: it fetches a batch whenever a worker is free, and gives each
// message to package delivery.
package consumer

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/attemptlog"
	"github.com/qgen-go/qgen/runtime/internal/core/delivery"
	"github.com/qgen-go/qgen/runtime/internal/core/inflight"
	"github.com/qgen-go/qgen/runtime/internal/core/limits"
	"github.com/qgen-go/qgen/runtime/internal/core/outage"
	"github.com/qgen-go/qgen/runtime/internal/core/shutdown"
	"github.com/qgen-go/qgen/runtime/internal/core/supervise"
)

// A Consumer consumes one queue in one process.
type Consumer struct {
	BatchSize  int
	Lease      time.Duration // of a fetched message
	Ordered    bool          // whether an ack makes the next message of its order key due
	StoreReady func(context.Context) error
	Processor  *delivery.Processor
	Workers    *limits.Workers
	Attempts   *attemptlog.Log
	Phases     shutdown.Phases
	Retrier    *outage.Retrier
	Supervisor *supervise.Supervisor
	Logger     *slog.Logger
}

// Run consumes sub until the shutdown is complete. It starts no work while StoreReady returns an error.
func (c *Consumer) Run(sub driver.Subscription) {
	tracker := &inflight.Tracker{
		Subscription: sub,
		Lease:        c.Lease,
		Phases:       c.Phases,
		Retrier:      c.Retrier,
		Logger:       c.Logger,
		Ordered:      c.Ordered,
		OnSettled:    c.forgetAttempts,
	}
	tracker.Start()
	defer tracker.Close()
	dispatcher := c.newDispatcher(tracker.Settle)
	defer dispatcher.wait()

	ctx := c.Phases.Stop
	waitForStore := func() {
		c.Retrier.DoUntilOK(ctx, "prepare the store", func() error { return c.StoreReady(ctx) })
	}
	waitForStore()
	c.Attempts.CheckSupport(ctx)

	for c.Workers.WaitForRoom(ctx) {
		waitForStore()
		batch := tracker.Fetch(c.BatchSize)
		waitForStore() // The fetch may have waited for hours.
		dispatcher.dispatch(ctx, batch)
	}
}

// ProcessBatch takes the place of Run where a platform pushes messages. It calls settle once for each message,
// as soon as that one is decided, and returns when all are.
func (c *Consumer) ProcessBatch(batch []*driver.Message, settle func(driver.Settlement)) {
	var mu sync.Mutex
	var settled []driver.Settlement
	dispatcher := c.newDispatcher(func(s driver.Settlement) {
		settle(s)
		mu.Lock()
		defer mu.Unlock()
		settled = append(settled, s)
	})
	dispatcher.dispatch(c.Phases.Stop, batch)
	dispatcher.wait()
	c.forgetAttempts(settled)
}

func (c *Consumer) newDispatcher(settle func(driver.Settlement)) *dispatcher {
	return &dispatcher{processor: c.Processor, workers: c.Workers, supervisor: c.Supervisor, settle: settle}
}

func (c *Consumer) forgetAttempts(settled []driver.Settlement) {
	c.Attempts.ForgetAcked(c.Phases.Final, settled)
}

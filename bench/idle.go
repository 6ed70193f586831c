package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qgen-go/qgen/bench/payments"
	"github.com/qgen-go/qgen/runtime"
)

const idleQueues = 200

// idleStores are the databases on which idle queues are measured.
var idleStores = []backend{onPostgres, onSQLite, onMySQL}

// idle measures the queries of idle queues. To save time it does so on all stores at once, each with a runtime of its
// own.
func (b *bench) idle(ctx context.Context) error {
	rates := make([]float64, len(idleStores))
	err := b.profile(func() error {
		group, ctx := errgroup.WithContext(ctx)
		for i, on := range idleStores {
			if b.has(on) {
				group.Go(func() (err error) {
					rates[i], err = b.idleQueries(ctx, on)
					return err
				})
			}
		}
		return group.Wait()
	})

	for i, on := range idleStores {
		if b.has(on) {
			b.results.record(idleRate, string(on), rates[i])
		}
	}
	return err
}

// idleQueries returns how many queries a second the consumers of many empty queues send to a database.
func (b *bench) idleQueries(ctx context.Context, on backend) (rate float64, err error) {
	db, err := b.newDatabase(ctx, on)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, db.close()) }()

	var queries atomic.Int64
	store, err := openCounted(ctx, db, &queries)
	if err != nil {
		return 0, err
	}
	q := qgen{on: on, store: store, broker: store, handled: func(payments.Payment) {}}
	defer q.close()

	consumers := []runtime.Consumer{q.consumer()}
	for i := 1; i < idleQueues; i++ {
		consumers = append(consumers, payments.NewRenamedConsumer(fmt.Sprint("payments-", i), q))
	}
	consume := func(ctx context.Context) error { return q.run(ctx, consumers...) }

	err = runDuring(ctx, consume, func(ctx context.Context) error {
		const startUp = 5 * time.Second
		if err := sleep(ctx, startUp); err != nil {
			return err
		}
		if queries.Swap(0) == 0 {
			return fmt.Errorf("no query to %s was counted; does the connection use TLS?", on)
		}
		if err := sleep(ctx, b.idleTime); err != nil {
			return err
		}
		rate = float64(queries.Load()) / b.idleTime.Seconds()

		// The consumers must still be at work.
		if err := q.send(ctx, workload{}.payments(0, 1)); err != nil {
			return err
		}
		return awaitAcks(ctx, db, q)
	})
	return rate, errors.Join(err, db.wantCharges(ctx, 1))
}

package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qgen-go/qgen/bench/payments"
)

// sends measures the rate of batches from one goroutine, and then that of single messages from eight.
func (b *bench) sends(ctx context.Context, c contender) error {
	return b.withFreshDatabase(ctx, c, func(ctx context.Context, _ *database, s system) error {
		start := time.Now()
		if _, err := load(ctx, s, b.messages); err != nil {
			return err
		}
		b.results.record(batchRate, c.String(), float64(b.messages)/time.Since(start).Seconds())

		const senders = 8
		each := b.messages / 5 / senders
		group, ctx := errgroup.WithContext(ctx)
		start = time.Now()
		for range senders {
			group.Go(func() error {
				for i := range each {
					if err := s.send(ctx, []payments.Payment{payment(firstOrder + int64(i))}); err != nil {
						return err
					}
				}
				return nil
			})
		}
		err := group.Wait()
		b.results.record(singleRate, c.String(), float64(each*senders)/time.Since(start).Seconds())
		return err
	})
}

// latency measures the time from the call of a send to the handler's write, on an idle queue. The producer has
// connections of its own, as it would in another process.
func (b *bench) latency(ctx context.Context, c contender) error {
	const warmUp = 20
	n := warmUp + b.pings
	return b.withFreshDatabase(ctx, c, func(ctx context.Context, db *database, consumer system) error {
		producer, err := c.open(ctx, db.dsn)
		if err != nil {
			return err
		}
		defer producer.close()

		start := time.Now()
		sentAt := make([]atomic.Int64, n) // for each order, in nanoseconds since start
		millis := make([]float64, n)      // the latency of each order
		handled := func(p payments.Payment) {
			i := orderIndex(p)
			millis[i] = float64(int64(time.Since(start))-sentAt[i].Load()) / 1e6
		}
		awaitAcks := func(ctx context.Context) error { return awaitNoRow(ctx, db, consumer.pendingQuery()) }

		group, running := errgroup.WithContext(ctx)
		group.Go(func() error { return consumeUntil(running, consumer, n, handled, awaitAcks) })
		group.Go(func() error {
			for i := range n {
				// Pause for a random time, so that the sends do not fall into step with a consumer's polls.
				time.Sleep(5*time.Millisecond + rand.N(10*time.Millisecond))
				sentAt[i].Store(int64(time.Since(start)))
				if err := producer.send(running, []payments.Payment{payment(firstOrder + int64(i))}); err != nil {
					return err
				}
			}
			return nil
		})
		err = group.Wait()

		b.results.record(latencyMedian, c.String(), quantile(millis[warmUp:], 0.5))
		b.results.record(latencyP99, c.String(), quantile(millis[warmUp:], 0.99))
		return errors.Join(err, db.wantCharges(ctx, n))
	})
}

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

// A sendPattern is one way to send, with the names of its figures.
type sendPattern struct {
	senders, size int
	rate, cpu     measure
}

var (
	inBatches = sendPattern{senders: 1, size: smallBatch, rate: batchRate, cpu: batchCPU}
	singly    = sendPattern{senders: 8, size: 1, rate: singleRate, cpu: singleCPU}
)

// sends measures how many messages a system stores in a fixed time, and then checks that they are all there.
func (b *bench) sends(ctx context.Context, c contender, pattern sendPattern) error {
	return b.withSystem(ctx, c, func(db *database, s system) error {
		var sent atomic.Int64
		var used cost
		err := b.profile(func() error {
			meter := startMeter()
			defer func() { used = meter() }()
			end := time.Now().Add(b.sendTime)
			group, ctx := errgroup.WithContext(ctx)
			for range pattern.senders {
				group.Go(func() (err error) {
					for err == nil && time.Now().Before(end) {
						first := int(sent.Add(int64(pattern.size))) - pattern.size
						err = s.send(ctx, b.workload(0).payments(first, pattern.size))
					}
					return err
				})
			}
			return group.Wait()
		})
		if err != nil {
			return err
		}

		n := int(sent.Load())
		b.results.record(pattern.rate, c.String(), float64(n)/used.wall.Seconds())
		b.results.record(pattern.cpu, c.String(), used.cpuMicros(n))
		return wantStored(ctx, db, s, n)
	})
}

// latency measures the time from the call of a send to the handler's write, on an idle queue. The producer has
// connections of its own, as it would in another process.
func (b *bench) latency(ctx context.Context, c contender) error {
	const warmUp = 20
	n := warmUp + b.pings
	return b.withSystem(ctx, c, func(db *database, consumer system) error {
		producer, err := c.open(ctx, db)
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
		finish := func(ctx context.Context) error { return awaitAcks(ctx, db, consumer) }

		group, running := errgroup.WithContext(ctx)
		group.Go(func() error { return consumeUntil(running, consumer, n, handled, finish) })
		group.Go(func() error {
			for i := range n {
				// Pause for a random time, so that the sends do not fall into step with a consumer's polls.
				time.Sleep(5*time.Millisecond + rand.N(10*time.Millisecond))
				sentAt[i].Store(int64(time.Since(start)))
				if err := producer.send(running, b.workload(0).payments(i, 1)); err != nil {
					return err
				}
			}
			return nil
		})
		err = b.profile(group.Wait)

		b.results.record(latencyMedian, c.String(), quantile(millis[warmUp:], 0.5))
		b.results.record(latencyP99, c.String(), quantile(millis[warmUp:], 0.99))
		return errors.Join(err, db.wantCharges(ctx, n))
	})
}

package main

import (
	"context"
	"database/sql"
	"errors"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qgen-go/qgen/bench/payments"
)

// A measurement runs with a contender's system, which is open on db.
type measurement func(ctx context.Context, db *database, s system) error

// withFreshDatabase opens a contender's system on a new database, calls fn, and drops the database.
func (b *bench) withFreshDatabase(ctx context.Context, c contender, fn measurement) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()

	db, err := b.newDatabase(ctx, c.postgres)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.close()) }()

	s, err := c.open(ctx, db.dsn)
	if err != nil {
		return err
	}
	defer s.close()

	return fn(ctx, db, s)
}

// load sends n messages in batches, and returns the number of different orders among them.
func load(ctx context.Context, s system, n int) (distinct int, _ error) {
	orders, distinct := workload(n)
	for part := range slices.Chunk(orders, batchSize) {
		batch := make([]payments.Payment, len(part))
		for i, order := range part {
			batch[i] = payment(order)
		}
		if err := s.send(ctx, batch); err != nil {
			return 0, err
		}
	}
	return distinct, nil
}

// drain fills a queue, and measures a consumer from its start to its last ack. If storedClaims is not zero, the table
// of claims first gets that many rows.
func (b *bench) drain(ctx context.Context, c contender, messages, storedClaims int) error {
	return b.withFreshDatabase(ctx, c, func(ctx context.Context, db *database, s system) error {
		q, _ := s.(qgen) // For another system, it has no option set.
		rate := drainRate
		heap := drainHeap
		if storedClaims > 0 {
			if err := db.storeClaims(ctx, q.queue().name, storedClaims); err != nil {
				return err
			}
			rate = largeRate
			heap = largeHeap
		}

		if q.blocked {
			if err := q.blockKey(ctx, db, b.blockedMessages); err != nil {
				return err
			}
		}
		distinct, err := load(ctx, s, messages)
		if err != nil {
			return err
		}
		if err := db.vacuum(ctx); err != nil {
			return err
		}
		pending := s.pendingQuery()

		stopWatching := watchHeap()
		stopProfile := b.profile()
		start := time.Now()
		var took time.Duration
		err = consumeUntil(ctx, s, distinct, func(payments.Payment) {}, func(ctx context.Context) error {
			defer func() { took = time.Since(start) }()
			return awaitNoRow(ctx, db, pending)
		})
		stopProfile()
		b.results.record(heap, c.String(), stopWatching())
		b.results.record(rate, c.String(), float64(messages)/took.Seconds())

		// About 5% of the orders must have failed once, or the run has not measured what its name says.
		if q.failing && q.failures.Load() < int64(distinct)*45/1000 {
			err = errors.Join(err, errors.New("too few attempts have failed"))
		}
		if q.blocked {
			err = errors.Join(err, db.wantWaiting(ctx, b.blockedMessages))
		}
		return errors.Join(err, db.wantCharges(ctx, distinct))
	})
}

// consumeUntil runs a consumer until n different orders have reached its handler, and then until finish returns. It
// calls handled once for each order. Counting in memory avoids queries for the progress while the database is busy.
func consumeUntil(
	ctx context.Context, s system, n int, handled func(payments.Payment), finish func(context.Context) error,
) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	group, running := errgroup.WithContext(running)

	seen := make([]atomic.Uint32, n/32+1) // one bit for each order
	var count atomic.Int64
	allSeen := make(chan struct{})
	countOrder := func(p payments.Payment) {
		i := orderIndex(p)
		bit := uint32(1) << (i % 32)
		if before := seen[i/32].Or(bit); before&bit != 0 {
			return
		}
		handled(p)
		if count.Add(1) == int64(n) {
			close(allSeen)
		}
	}

	group.Go(func() error { return s.consume(running, countOrder) })
	group.Go(func() error {
		defer stop()
		select {
		case <-allSeen:
			return finish(running)
		case <-running.Done():
			return running.Err()
		}
	})
	return group.Wait()
}

// awaitNoRow repeats a query until it returns no row.
func awaitNoRow(ctx context.Context, db *database, query string) error {
	tick := time.Tick(2 * time.Millisecond)
	for {
		err := db.pool.QueryRowContext(ctx, query).Scan(new(int))
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}
		<-tick
	}
}

// watchHeap starts to sample the live heap. The function stop ends that, and returns the peak in MB.
func watchHeap() (stop func() float64) {
	runtime.GC()
	var samples []float64
	var watcher sync.WaitGroup
	done := make(chan struct{})
	watcher.Go(func() {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		tick := time.Tick(20 * time.Millisecond)
		for {
			metrics.Read(live)
			samples = append(samples, float64(live[0].Value.Uint64())/1e6)
			select {
			case <-tick:
			case <-done:
				return
			}
		}
	})

	return func() float64 {
		close(done)
		watcher.Wait()
		return slices.Max(samples)
	}
}

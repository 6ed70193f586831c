package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/qgen-go/qgen/bench/payments"
)

// riverArgs is a payment as a job of River. The embedding keeps the JSON the same as that of the other systems.
type riverArgs struct{ payments.Payment }

func (riverArgs) Kind() string { return "payment" }

// riverSystem runs River, whose workers get one job in each call.
type riverSystem struct {
	// whole makes each worker hand its payment to a shared writer, and wait until that has committed it with others.
	// Otherwise a worker has a transaction of its own.
	whole bool

	pool     *pgxpool.Pool
	inserter *river.Client[pgx.Tx]
}

func riverConfig() *river.Config {
	return &river.Config{FetchCooldown: river.FetchCooldownMin, Logger: slog.New(slog.DiscardHandler)}
}

func (r riverSystem) open(ctx context.Context, db *database) (system, error) {
	pool, err := openPool(ctx, db.dsn)
	if err != nil {
		return nil, err
	}

	migrateConfig := &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)}
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), migrateConfig)
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}

	r.pool = pool
	r.inserter, err = river.NewClient(riverpgxv5.New(pool), riverConfig())
	return r, err
}

func (r riverSystem) send(ctx context.Context, batch []payments.Payment) (err error) {
	if len(batch) == 1 {
		_, err = r.inserter.Insert(ctx, riverArgs{batch[0]}, nil)
		return err
	}
	jobs := make([]river.InsertManyParams, len(batch))
	for i, p := range batch {
		jobs[i].Args = riverArgs{p}
	}
	_, err = r.inserter.InsertManyFast(ctx, jobs)
	return err
}

// riverWorkers is set by the flag -river-workers.
var riverWorkers = 2000

// consume uses the number of workers and the poll interval of River's own benchmark, and River's shortest cooldown.
func (r riverSystem) consume(ctx context.Context, handled func(payments.Payment)) error {
	detached := context.WithoutCancel(ctx)
	charge := func(ctx context.Context, p payments.Payment) error { return chargeAlone(ctx, r.pool, p) }
	if r.whole {
		writing, stop := context.WithCancel(detached)
		defer stop()
		charge = r.startWriters(writing)
	}

	config := riverConfig()
	config.FetchPollInterval = 20 * time.Millisecond
	config.Queues = map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: riverWorkers}}
	config.Workers = river.NewWorkers()
	river.AddWorker(config.Workers, river.WorkFunc(func(ctx context.Context, job *river.Job[riverArgs]) error {
		handled(job.Args.Payment)
		return charge(ctx, job.Args.Payment)
	}))

	client, err := river.NewClient(riverpgxv5.New(r.pool), config)
	if err != nil {
		return err
	}
	if err := client.Start(detached); err != nil {
		return err
	}

	<-ctx.Done()
	return client.Stop(detached)
}

// startWriters starts as many writers as River's workers can fill batches for. The function that it returns hands a
// payment to one of them, and waits for the commit.
func (r riverSystem) startWriters(ctx context.Context) func(context.Context, payments.Payment) error {
	type request struct {
		payment payments.Payment
		done    chan error
	}
	waiting := make(chan request, riverWorkers)
	for range max(1, riverWorkers/largeBatch) {
		go func() {
			for requests := range batchesOf(ctx, waiting, largeBatch) {
				batch := make([]payments.Payment, len(requests))
				for i, req := range requests {
					batch[i] = req.payment
				}
				err := claimAndChargeArrays(pgxExecer(ctx, r.pool), batch)
				for _, req := range requests {
					req.done <- err
				}
			}
		}()
	}

	return func(_ context.Context, p payments.Payment) error {
		done := make(chan error, 1)
		waiting <- request{p, done}
		return <-done
	}
}

func (riverSystem) stored(ctx context.Context, db *database) (int, error) {
	return db.count(ctx, "river_job")
}

func (riverSystem) pending(ctx context.Context, db *database) (bool, error) {
	return db.hasRow(ctx,
		`SELECT 1 FROM river_job WHERE state IN ('available', 'running', 'retryable', 'scheduled') LIMIT 1`)
}

func (r riverSystem) close() { r.pool.Close() }

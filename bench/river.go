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

// riverSystem runs River, and claims and charges each payment in a transaction of its own.
type riverSystem struct {
	pool     *pgxpool.Pool
	inserter *river.Client[pgx.Tx]
}

func riverConfig() *river.Config {
	return &river.Config{FetchCooldown: river.FetchCooldownMin, Logger: slog.New(slog.DiscardHandler)}
}

func openRiver(ctx context.Context, dsn string) (system, error) {
	pool, err := openPool(ctx, dsn)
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

	inserter, err := river.NewClient(riverpgxv5.New(pool), riverConfig())
	return riverSystem{pool: pool, inserter: inserter}, err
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
	config := riverConfig()
	config.FetchPollInterval = 20 * time.Millisecond
	config.Queues = map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: riverWorkers}}
	config.Workers = river.NewWorkers()
	river.AddWorker(config.Workers, river.WorkFunc(func(ctx context.Context, job *river.Job[riverArgs]) error {
		return chargeAlone(ctx, r.pool, job.Args.Payment, handled)
	}))

	client, err := river.NewClient(riverpgxv5.New(r.pool), config)
	if err != nil {
		return err
	}

	detached := context.WithoutCancel(ctx)
	if err := client.Start(detached); err != nil {
		return err
	}

	<-ctx.Done()
	return client.Stop(detached)
}

func (riverSystem) pendingQuery() string {
	return `SELECT 1 FROM river_job WHERE state IN ('available', 'running', 'retryable', 'scheduled') LIMIT 1`
}

func (r riverSystem) close() { r.pool.Close() }

package runtime

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A queueRunner is a consumer at work in one process.
type queueRunner struct {
	cfg      Config
	consumer Consumer
	phases   phases
	route    driver.Route
	timedOut error // the cause of a handler's context at its timeout

	supervisor *supervisor
	retrier    *retrier
	workers    *workerPool
	keys       *keyLocks
	isolation  *isolation
	limiter    *limiter
	attempts   *attemptLog
	alerter    *alerter
	grouping   grouping

	background *sync.WaitGroup // goroutines that end with phases.final
}

func newQueueRunner(r *run, c Consumer) *queueRunner {
	cfg, name := r.cfg, c.queue.Name
	cfg.Logger = cfg.Logger.With("queue", name)
	if limit := c.settings.MaxConcurrency; limit > 0 {
		cfg.Workers = min(cfg.Workers, limit)
	}
	retrier := newRetrier("queue "+name, cfg, r.supervisor)
	log, _ := cfg.Store.(driver.AttemptLog)
	return &queueRunner{
		cfg: cfg, consumer: c, phases: r.phases, route: r.route,
		timedOut:   fmt.Errorf("the handler timed out after %v", c.settings.Timeout),
		supervisor: r.supervisor, retrier: retrier, isolation: r.isolation, background: &r.background,
		workers: newWorkerPool(cfg.Workers),
		keys:    newKeyLocks(),
		limiter: newLimiter(cfg, r.phases, c, retrier),
		attempts: &attemptLog{
			store: log, scope: cfg.Scope, queue: name, maxRetries: c.settings.MaxRetries,
			retrier: retrier, logger: cfg.Logger,
		},
		alerter: newAlerter(cfg, r, retrier.reporter, func(context.Context) ([]string, error) {
			return []string{name}, nil
		}),
	}
}

// run consumes sub until the shutdown is complete. It takes work only while ready succeeds.
func (q *queueRunner) run(sub driver.Subscription, ready func(context.Context) error) {
	var sweeper sync.WaitGroup
	defer sweeper.Wait()
	if q.consumer.settings.KeepClaims > 0 {
		sweeper.Go(q.sweepUntilStop)
	}
	stopAlerts := q.alerter.start()
	defer stopAlerts()
	flight := newInFlight(sub, q.cfg, q.phases, q.retrier, func(settled []driver.Settlement) {
		q.attempts.forgetAcked(q.phases.final, settled)
	})
	defer flight.close()
	dispatcher := &dispatcher{runner: q, settle: flight.settle}
	defer dispatcher.wait()

	stop := q.phases.stop
	awaitStore := func() bool {
		return q.retrier.untilOK(stop, "prepare the store", func() error { return ready(stop) })
	}
	awaitStore()
	q.attempts.probe(stop)
	// A batch is fetched whenever a worker is free and no fetched message waits for one.
	for q.workers.waitForRoom(stop) {
		awaitStore()
		batch := flight.fetch(q.consumer.settings.MaxBatchSize)
		awaitStore() // the fetch may have waited for hours
		dispatcher.dispatch(batch)
	}
}

// sweepUntilStop enforces keep_claims, in steps that leave the database to others in between.
func (q *queueRunner) sweepUntilStop() {
	stop, keep := q.phases.stop, q.consumer.settings.KeepClaims
	for pause := time.Duration(0); sleep(stop, pause); {
		swept, err := q.sweep(stop)
		if err != nil && stop.Err() == nil {
			q.retrier.reporter.warnOrReport(stop, "sweep claims", err)
		}
		pause = min(keep/10, 10*time.Minute)
		if swept > 0 {
			pause = 20 * time.Millisecond
		}
	}
}

// sweep deletes a few expired claims, and returns how many.
func (q *queueRunner) sweep(ctx context.Context) (int, error) {
	return q.cfg.Store.Sweep(ctx, q.cfg.Scope, q.consumer.queue.Name, q.consumer.settings.KeepClaims)
}

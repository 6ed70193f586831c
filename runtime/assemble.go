package runtime

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/qgen-go/qgen/internal/backoff"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/alerts"
	"github.com/qgen-go/qgen/runtime/internal/core/attemptlog"
	"github.com/qgen-go/qgen/runtime/internal/core/consumer"
	"github.com/qgen-go/qgen/runtime/internal/core/deadletter"
	"github.com/qgen-go/qgen/runtime/internal/core/delivery"
	"github.com/qgen-go/qgen/runtime/internal/core/handler"
	"github.com/qgen-go/qgen/runtime/internal/core/inbox"
	"github.com/qgen-go/qgen/runtime/internal/core/isolation"
	"github.com/qgen-go/qgen/runtime/internal/core/limits"
	"github.com/qgen-go/qgen/runtime/internal/core/outage"
	"github.com/qgen-go/qgen/runtime/internal/core/pause"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
	"github.com/qgen-go/qgen/runtime/internal/core/relay"
	"github.com/qgen-go/qgen/runtime/internal/core/report"
	"github.com/qgen-go/qgen/runtime/internal/core/schedule"
	"github.com/qgen-go/qgen/runtime/internal/core/services"
	"github.com/qgen-go/qgen/runtime/internal/core/shutdown"
	"github.com/qgen-go/qgen/runtime/internal/core/supervise"
	"github.com/qgen-go/qgen/runtime/internal/core/sweep"
)

// This file builds the parts under internal/core, and gives each the settings and the other parts that it needs.
// It is the only place where a field of Config or Settings reaches them.

// An assembler builds the parts for one call of Run, Process or Maintain, and holds what they all share.
type assembler struct {
	cfg   Config // with its defaults
	route driver.Route
	// pushed says that a platform pushes the messages, as for Process.
	pushed bool
	// storeReady returns an error while the store could not renew a lease. Run sets it.
	storeReady func(context.Context) error

	phases     shutdown.Phases
	supervisor *supervise.Supervisor
	isolation  *isolation.Gate
	grouper    *alerts.Grouper // nil without Config.OnDeadLetterGroup
	pauses     *pause.Watcher
	background sync.WaitGroup // goroutines that end with phases.Final

	endPhases, releaseIsolation func()
}

// newAssembler checks cfg and consumers. The end of ctx begins the shutdown of all parts.
// The caller must call close once the parts have returned.
func newAssembler(ctx context.Context, cfg Config, consumers []Consumer) (*assembler, error) {
	if err := errors.Join(cfg.check(), checkConsumers(cfg, consumers)); err != nil {
		return nil, err
	}
	a := &assembler{cfg: cfg.withDefaults(), route: cfg.route()}
	a.storeReady = func(context.Context) error { return nil }
	a.phases, a.endPhases = shutdown.NewPhases(ctx, a.cfg.ShutdownGrace)
	a.isolation, a.releaseIsolation = isolation.ForStore(cfg.Store)
	a.supervisor = supervise.New(a.phases.Final)
	a.grouper = a.newGrouper(consumers)
	a.pauses = pause.NewWatcher(cfg.Store, cfg.Scope, a.reporter("pauses", a.cfg.Logger))
	return a, nil
}

func (a *assembler) close() {
	a.pauses.Close()
	a.endPhases()
	a.background.Wait()
	a.releaseIsolation()
}

// queueParts are the parts that work on one queue.
type queueParts struct {
	consumer *consumer.Consumer
	gate     *pause.Gate
	snoozer  *inbox.Snoozer // nil for an ordered queue, and if the store has no inbox
	alerter  *alerts.Alerter
	sweeper  sweep.Sweeper
}

// queue builds the parts for c. The argument ordered is the inbox that c reads, or nil.
func (a *assembler) queue(c Consumer, ordered driver.Inbox) queueParts {
	cfg, settings, name := a.cfg, c.settings, c.queue.Name
	logger := cfg.Logger.With("queue", name)
	reporter := a.reporter("queue "+name, logger)
	retrier := &outage.Retrier{Logger: logger, Reporter: reporter}
	workers := limits.NewWorkers(settings.workers(cfg))
	alerter := a.alerter(reporter, logger, func(context.Context) ([]string, error) { return []string{name}, nil })

	policy := protocol.Policy{
		MaxRetries:        settings.MaxRetries,
		Backoff:           backoff.Policy(settings.Backoff),
		HoldInDoubt:       settings.HoldInDoubt,
		DropPermanent:     settings.DropPermanent,
		IgnoreUnknownTags: settings.IgnoreUnknownTags,
	}

	attemptStore, _ := cfg.Store.(driver.AttemptLog)
	attempts := &attemptlog.Log{
		Store:   attemptStore,
		Scope:   cfg.Scope,
		Queue:   name,
		Policy:  policy,
		Retrier: retrier,
		Logger:  logger,
	}

	snoozer := a.snoozer(c, attempts, retrier)

	handlers := &handler.Runner{
		Store:      cfg.Store,
		Route:      a.route,
		Policy:     policy,
		Timeout:    handler.NewTimeout(settings.Timeout),
		Middleware: handlerMiddleware(cfg.Middleware),
		Phases:     a.phases,
		Retrier:    retrier,
		Supervisor: a.supervisor,
		Logger:     logger,
		Broker:     cfg.Broker,
		Observer:   cfg.Observer,
	}

	processor := &delivery.Processor{
		Queue:        driverQueue(c.queue),
		Route:        a.route,
		Lease:        cfg.Lease,
		Policy:       policy,
		GroupCommit:  settings.GroupCommit && !a.pushed,
		Decode:       c.decode,
		Claims:       cfg.Store,
		StoreReady:   a.storeReady,
		Handlers:     handlers,
		Attempts:     attempts,
		Snoozer:      snoozer,
		DeadLetters:  deadletter.Writer{Store: cfg.Store, Inbox: ordered, Grouper: a.grouper, Retrier: retrier},
		OnDeadLetter: alerter.Notify,
		Workers:      workers,
		KeyLocks:     limits.NewKeyLocks(),
		Limiter:      a.limiter(c, retrier, logger),
		Isolation:    a.isolation,
		Phases:       a.phases,
		Retrier:      retrier,
		Observer:     cfg.Observer,
		Logger:       logger,
		Background:   &a.background,
	}

	gate := a.pauses.NewGate(pause.Config{
		Queue:     name,
		Breaker:   pause.Breaker(settings.Breaker),
		Lease:     cfg.Lease,
		Retention: a.retentionWhilePaused(c, snoozer != nil),
		Pushed:    a.pushed,
		Phases:    a.phases,
		Retrier:   retrier,
		Reporter:  reporter,
		Logger:    logger,
	})

	return queueParts{
		gate:    gate,
		snoozer: snoozer,
		consumer: &consumer.Consumer{
			BatchSize:  settings.MaxBatchSize,
			Lease:      cfg.Lease,
			Ordered:    ordered != nil,
			StoreReady: a.storeReady,
			Gate:       gate,
			Processor:  processor,
			Workers:    workers,
			Attempts:   attempts,
			Phases:     a.phases,
			Retrier:    retrier,
			Supervisor: a.supervisor,
			Logger:     logger,
		},
		alerter: alerter,
		sweeper: sweep.Sweeper{
			Store:    cfg.Store,
			Scope:    cfg.Scope,
			Queue:    name,
			Keep:     settings.KeepClaims,
			Reporter: reporter,
		},
	}
}

// retentionWhilePaused returns how long the broker keeps the messages of a paused queue, or zero for no limit.
// A store deletes no message, and those of an ordered queue go on moving to its inbox. Pushed messages go on coming
// too, and each gets a new retention or moves to the inbox, if there is one.
func (a *assembler) retentionWhilePaused(c Consumer, hasInbox bool) time.Duration {
	if _, isStore := a.cfg.Broker.(driver.Store); isStore || c.queue.Order != nil || a.pushed && hasInbox {
		return 0
	}
	return c.queue.Retention
}

// snoozer builds the inbox of a queue without order_by. It returns nil for another queue, or if the store has none.
func (a *assembler) snoozer(c Consumer, attempts *attemptlog.Log, retrier *outage.Retrier) *inbox.Snoozer {
	store, ok := a.cfg.Store.(driver.SnoozeKeeper)
	if _, err := pause.KeeperOf(a.cfg.Store); !ok || err != nil || c.queue.Order != nil {
		return nil
	}
	snoozer := inbox.NewSnoozer(inbox.SnoozerConfig{
		Store:      store,
		Scope:      a.cfg.Scope,
		Consumer:   c.Describe(a.cfg),
		Attempts:   attempts,
		Phases:     a.phases,
		Retrier:    retrier,
		Supervisor: a.supervisor,
	})
	a.pauses.OnLook(snoozer.OnLook)
	return snoozer
}

// inboxKeeper builds the part that fills one inbox of an ordered queue.
func (a *assembler) inboxKeeper(c Consumer, f feed) *inbox.Keeper {
	logger := a.cfg.Logger.With("queue", c.queue.Name)
	reporter := a.reporter("queue "+c.queue.Name, logger)
	return &inbox.Keeper{
		Inbox:      f.inbox,
		Arrivals:   f.arrivals,
		StoreReady: a.storeReady,
		Lease:      a.cfg.Lease,
		Phases:     a.phases,
		Retrier:    &outage.Retrier{Logger: logger, Reporter: reporter},
		Reporter:   reporter,
		Logger:     logger,
	}
}

// ticker builds the part that sends the ticks of a queue's schedule. It returns nil if the queue has none.
func (a *assembler) ticker(c Consumer) *schedule.Ticker {
	if c.timetable == nil {
		return nil
	}
	timetable, _ := c.timetable() // checkConsumers has checked this, and the store.
	logger := a.cfg.Logger.With("queue", c.queue.Name)
	reporter := a.reporter("queue "+c.queue.Name, logger)
	return &schedule.Ticker{
		Store:       a.cfg.Store.(driver.ScheduleKeeper),
		Route:       a.route,
		Queue:       driverQueue(c.queue),
		Next:        timetable.Next,
		Field:       timetable.Field,
		Description: timetable.Description,
		Observer:    a.cfg.Observer,
		Retrier:     &outage.Retrier{Logger: logger, Reporter: reporter},
		Reporter:    reporter,
		Logger:      logger,
	}
}

// serviceWatcher builds the part that looks for other services on a queue. Only Run has one.
func (a *assembler) serviceWatcher(c Consumer) *services.Watcher {
	logger := a.cfg.Logger.With("queue", c.queue.Name)
	return &services.Watcher{
		Service:  a.cfg.serviceName(),
		Queue:    driverQueue(c.queue),
		Route:    a.route,
		Broker:   a.cfg.Broker,
		Store:    a.cfg.Store,
		Reporter: a.reporter("queue "+c.queue.Name, logger),
		Logger:   logger,
	}
}

func (a *assembler) limiter(c Consumer, retrier *outage.Retrier, logger *slog.Logger) *limits.Limiter {
	cfg, settings, name := a.cfg, c.settings, c.queue.Name
	limiter := limits.NewLimiter()
	if settings.MaxConcurrency > 0 {
		limiter.Slots = &limits.Slots{
			Store:   cfg.Store,
			Slot:    driver.Slot{Scope: cfg.Scope, Queue: name, Of: settings.MaxConcurrency, Lease: cfg.Lease},
			Pushed:  a.pushed,
			Phases:  a.phases,
			Retrier: retrier,
			Logger:  logger,
		}
	}
	if settings.RateInterval > 0 {
		limiter.Rate = &limits.Rate{
			Store:    cfg.Store,
			Scope:    cfg.Scope,
			Queue:    name,
			Interval: settings.RateInterval,
			Pushed:   a.pushed,
			Retrier:  retrier,
		}
	}
	return limiter
}

// outboxParts are the parts that work on the outbox.
type outboxParts struct {
	relay   *relay.Relay
	alerter *alerts.Alerter // for messages that the broker will never accept
}

func (a *assembler) outbox() outboxParts {
	cfg := a.cfg
	logger := cfg.Logger.With("outbox", true)
	reporter := a.reporter("outbox", logger)
	retrier := &outage.Retrier{Logger: logger, Reporter: reporter}
	undeliverable := &relay.UndeliverableQueues{Store: cfg.Store, Scope: cfg.Scope}
	alerter := a.alerter(reporter, logger, undeliverable.List)

	forwarder := &relay.Forwarder{
		Broker:      relay.NewBreaker(cfg.Broker),
		Route:       a.route,
		DeadLetters: deadletter.Writer{Store: cfg.Store, Grouper: a.grouper, Retrier: retrier},
		OnDeadLetter: func(queue string) {
			undeliverable.Add(queue)
			alerter.Notify()
		},
		Phases:   a.phases,
		Reporter: reporter,
		Logger:   logger,
	}

	return outboxParts{
		relay: &relay.Relay{
			Store:     cfg.Store,
			Route:     a.route,
			Lease:     cfg.Lease,
			Forwarder: forwarder,
			Phases:    a.phases,
			Retrier:   retrier,
			Reporter:  reporter,
			Logger:    logger,
		},
		alerter: alerter,
	}
}

func (a *assembler) reporter(source string, logger *slog.Logger) *report.Reporter {
	return &report.Reporter{Source: source, Logger: logger, Hook: a.cfg.OnError, Supervisor: a.supervisor}
}

// newGrouper builds the part that calls Config.OnDeadLetterGroup, for the given consumers and the outbox.
// It returns nil if that hook is not set.
func (a *assembler) newGrouper(consumers []Consumer) *alerts.Grouper {
	cfg := a.cfg
	store, ok := cfg.Store.(driver.Tallier)
	if !ok || cfg.OnDeadLetterGroup == nil {
		return nil
	}
	return alerts.NewGrouper(alerts.GroupConfig{
		Hook:       cfg.OnDeadLetterGroup,
		Store:      store,
		Scope:      cfg.Scope,
		Interval:   cfg.DeadLetterGroupInterval,
		Lease:      cfg.Lease,
		Phases:     a.phases,
		Supervisor: a.supervisor,
		Reporter:   a.reporter("alerts", cfg.Logger),
		Logger:     cfg.Logger,
		Owns: func(queue string, reason driver.Reason) bool {
			isConsumed := slices.ContainsFunc(consumers, func(c Consumer) bool { return c.queue.Name == queue })
			return isConsumed || a.route.Relay && reason == ReasonUndeliverable
		},
	})
}

func (a *assembler) alerter(
	reporter *report.Reporter, logger *slog.Logger, queues func(context.Context) ([]string, error),
) *alerts.Alerter {
	return alerts.New(alerts.Config{
		Hook:       a.cfg.OnDeadLetter,
		Store:      a.cfg.Store,
		Scope:      a.cfg.Scope,
		Lease:      a.cfg.Lease,
		Phases:     a.phases,
		Supervisor: a.supervisor,
		Reporter:   reporter,
		Logger:     logger,
		Queues:     queues,
	})
}

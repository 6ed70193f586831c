package faults_test

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

func TestMiddlewareFailsOnlyItsOwnMessage(t *testing.T) {
	const kinds = "sqlite postgres mysql sqlite,group postgres,group mysql,group"
	onEach(t, kinds, func(t *testing.T, traits string) {
		kind, _, grouped := strings.Cut(traits, ",")
		s := newService(t, kind, emptyDSN(t, kind))
		settings := noRetries()
		settings.GroupCommit = grouped

		s.cfg.Middleware = []runtime.Middleware{
			func(ctx context.Context, d runtime.Delivery, next func(context.Context) error) error {
				// This context ends before the commit, which must not cost the transaction its connection.
				ctx, cancel := context.WithTimeout(ctx, time.Hour)
				defer cancel()
				id := strings.TrimPrefix(d.Key, "orders:")
				if id == "skipped" {
					return nil
				}
				err := next(ctx)
				switch id {
				case "vetoed":
					return errPlanned
				case "panics":
					panic("planned")
				case "hidden":
					return nil
				}
				return err
			},
		}
		handle := func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
			err := writeEffect(ctx, tx, msg, d)
			if msg.ID == "hidden" {
				return errPlanned
			}
			return err
		}

		s.send("orders", "a", "skipped", "b", "vetoed", "c", "panics", "d", "hidden", "e")
		stop := s.run(transactional("orders", settings, handle))
		s.awaitCount("qgen_messages", 0)
		stop()

		var effects []string
		ok(t, s.db.Pool().SelectContext(t.Context(), &effects, "SELECT label FROM effects ORDER BY 1"))
		equal(t, effects, []string{"a", "b", "c", "d", "e"})
		equal(t, s.deadLetters(), []string{
			"orders:hidden exhausted", "orders:panics exhausted", "orders:skipped exhausted", "orders:vetoed exhausted",
		})
		equal(t, s.count("qgen_processed_messages"), 5)
	})
}

// A completionCounter counts how often a key is marked done.
type completionCounter struct {
	*scriptedStore
	completions atomic.Int32
}

func (c *completionCounter) Complete(context.Context, driver.Bid, driver.Route, func(driver.Tx) error) (bool, error) {
	c.completions.Add(1)
	return true, nil
}

func TestMiddlewareThatIgnoresTheEndOfItsContext(t *testing.T) {
	const timeout, hang = time.Minute, 10 * time.Minute
	for name, tc := range map[string]struct {
		before, inHandler, after time.Duration // how long the middleware and the handler hang
		hold                     bool

		action                driver.Action
		runs                  int32
		doneEarly, doneAtLast int32 // how often the key is marked done by the settlement, and in the end
	}{
		"before next":           {before: hang, hold: true, action: driver.Retry},
		"after a success":       {after: hang, hold: true, action: driver.Ack, runs: 1, doneEarly: 1, doneAtLast: 1},
		"around a late success": {inHandler: hang, action: driver.Retry, runs: 1, doneAtLast: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := &completionCounter{scriptedStore: &scriptedStore{hook: noFault}}
				broker := newScriptedBroker("1")
				settled := make(chan driver.Action, 1)
				broker.settle = func(s driver.Settlement) error {
					settled <- s.Action
					return nil
				}
				cfg := runtime.Config{Broker: broker, Store: store, Logger: slog.New(slog.DiscardHandler)}
				cfg.Middleware = []runtime.Middleware{
					func(ctx context.Context, _ runtime.Delivery, next func(context.Context) error) error {
						time.Sleep(tc.before)
						_ = next(context.WithoutCancel(ctx))
						time.Sleep(tc.after)
						return errPlanned
					},
				}
				var runs atomic.Int32
				settings := withRetries()
				settings.Timeout = timeout
				settings.HoldInDoubt = tc.hold
				consumer := external("orders", settings, func(context.Context, order, runtime.Delivery) error {
					runs.Add(1)
					time.Sleep(tc.inHandler)
					return nil
				})

				ctx, cancel := context.WithTimeout(t.Context(), 2*hang)
				defer cancel()
				ended := make(chan error)
				go func() { ended <- runtime.Run(ctx, cfg, consumer) }()
				action, doneEarly := <-settled, store.completions.Load()
				ok(t, <-ended)
				time.Sleep(time.Hour) // lets the runtime's timers end

				equal(t, []any{action, runs.Load(), doneEarly, store.completions.Load()},
					[]any{tc.action, tc.runs, tc.doneEarly, tc.doneAtLast})
			})
		})
	}
}

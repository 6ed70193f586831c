package drivertest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/sqlite"
	"github.com/qgen-go/qgen/runtime/wire"
)

// TestBatchHandlers checks the rules of docs/batches.md that no adapter has a part in, so it runs them on one pair.
// Package storetest checks those that depend on the database.
func TestBatchHandlers(t *testing.T) {
	t.Parallel()
	for _, group := range []testGroup{callContentTests, failedCallTests, stoppedBatchTests, aroundCallTests} {
		for name, test := range group {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				db, err := sqlite.Open(t.Context(), ":memory:")
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { _ = db.Close() })
				f := newFixture(t, Pair{Broker: db, Store: db, SQL: db.Pool()})
				f.settings.MaxBatchSize = 100
				test(f)
			})
		}
	}
}

// callContentTests check which messages share a call.
var callContentTests = testGroup{
	"duplicates, conflicts and invalid bodies never reach the handler": func(f *fixture) {
		f.markDone(f.bid("done", "earlier"))
		f.send("3", "1", "3", "done", "2", "3")
		f.sendRaw(`{"order":"done","amount":2}`)
		f.sendRaw(`{"order":"1","amount":2}`)
		f.sendRaw("not JSON")

		run := f.startBatches(9, batchCall.writeEffects)
		f.wantAcks(9)
		f.stop(run)

		reasons := []driver.Reason{f.nextDeadLetter().Reason, f.nextDeadLetter().Reason, f.nextDeadLetter().Reason}
		slices.Sort(reasons)
		f.equal("the dead letters", fmt.Sprint(reasons), "[conflict conflict invalid]")
		f.wantNoDeadLetter()
		f.wantBatchCalls(run, "3 1 2")
		f.wantEffects("1", "2", "3")
	},

	"a duplicate runs if the first copy fails": func(f *fixture) {
		f.settings.MaxRetries = 0
		f.send("1", "2", "1")
		var firstID string
		f.startBatches(3, func(c batchCall) error {
			if firstID == "" {
				firstID = c.deliveries[0].ID
			}
			if c.deliveries[0].ID == firstID {
				return errors.Join(c.writeEffects(), runtime.Snooze(time.Hour))
			}
			return c.writeEffects()
		})
		f.wantAcks(2)
		f.wantEffects("1", "2")
	},

	"a call holds at most max_batch_size messages": func(f *fixture) {
		f.settings.MaxBatchSize = 3
		f.config.Workers = 1
		f.send(numbered(7)...)
		run := f.startBatches(7, batchCall.writeEffects)
		f.wantAcks(7)
		f.wantBatchCalls(run, "0 1 2", "3 4 5", "6")
	},

	"a call holds one type of message": func(f *fixture) {
		f.queue.Discriminator = "type"
		f.queue.Tags = map[string][]string{"Charge": {"charge"}, "Balance": {"balance"}}
		for i := range 3 {
			f.send(fmt.Sprint(i))
			f.noError(runtime.Send(f.ctx, f.broker, f.queue, balanceMessage, balance{int64(i), 1}, nil))
		}
		f.runWithFullBatches(6, runtime.NewConsumer(f.queue, f.settings,
			runtime.TransactionalBatch(f.message, writeCall[charge]),
			runtime.TransactionalBatch(balanceMessage, writeCall[balance])))
		f.wantAcks(6)
		f.wantEffects("Charge [{0 1 <nil>} {1 1 <nil>} {2 1 <nil>}]", "Balance [{0 1} {1 1} {2 1}]")
	},

	"a call holds one message for each order key": func(f *fixture) {
		withoutSpy(f)
		q := orderedQueue("ordered")
		msgs := []balance{{1, 1}, {1, 2}, {2, 1}, {2, 2}, {1, 3}}
		f.noError(runtime.SendBatch(f.ctx, f.config, q, balanceMessage, msgs, nil))
		f.run(runtime.NewConsumer(q, f.settings, runtime.TransactionalBatch(balanceMessage, writeCall[balance])))

		// The acks of a call may reach the store one by one, so only the first call is certain.
		var calls []string
		f.waitUntil("each message has its effect", func() bool {
			calls = nil
			f.noError(f.db.SelectContext(f.ctx, &calls, "SELECT label FROM effects ORDER BY rowid"))
			return strings.Count(fmt.Sprint(calls), "{") >= len(msgs)
		})
		f.equal("the first call", calls[0], "Balance [{1 1} {2 1}]")
		for _, call := range calls {
			f.assert(strings.Count(call, "{1 ") <= 1 && strings.Count(call, "{2 ") <= 1, "a call held %s", call)
		}
		all := fmt.Sprint(calls)
		f.assert(strings.Index(all, "{1 2}") < strings.Index(all, "{1 3}"), "the calls are out of order: %s", all)
	},

	"a call holds one version of each entity, and none that is stale": func(f *fixture) {
		f.queue.NewestWins = &wire.NewestWins{
			By:      []wire.Scalar{wire.ScalarAt(wire.Int64(), "account")},
			Version: wire.Path{"version"},
		}
		msgs := []balance{{1, 1}, {2, 5}, {1, 2}, {3, 1}, {2, 4}, {3, 2}}
		f.noError(runtime.SendBatch(f.ctx, f.broker, f.queue, balanceMessage, msgs, nil))
		handler := runtime.TransactionalBatch(balanceMessage, writeCall[balance])
		f.runWithFullBatches(len(msgs), runtime.NewConsumer(f.queue, f.settings, handler))
		f.wantAcks(len(msgs))
		f.wantEffects("Balance [{1 1} {2 5} {3 1}]", "Balance [{1 2} {3 2}]")
	},

	"a message that was delivered before has a call of its own": func(f *fixture) {
		f.send("again")
		sub := f.subscribe(time.Hour)
		msgs := must(sub.Fetch(f.ctx, 1))(f)
		f.noError(sub.Settle(f.ctx, []driver.Settlement{{Message: msgs[0], Action: driver.Retry}}))
		f.send("1", "2")
		run := f.startBatches(3, batchCall.writeEffects)
		f.wantAcks(3)
		f.wantBatchCalls(run, "1 2", "again")
	},

	"redelivered messages hold up the next fetch until each has a worker": func(f *fixture) {
		f.config.Workers = 2
		f.settings.MaxBatchSize = 4
		f.send(numbered(8)...)
		sub := f.subscribe(time.Hour)
		var retries []driver.Settlement
		for _, msg := range must(sub.Fetch(f.ctx, 8))(f) {
			retries = append(retries, driver.Settlement{Message: msg, Action: driver.Retry})
		}
		f.noError(sub.Settle(f.ctx, retries))

		// Each delivery first reads its history. None goes on until two are doing that.
		var fetches, reading atomic.Int32
		bothRead := make(chan struct{})
		f.fault = func(op string) error {
			if op == "Fetch" {
				fetches.Add(1)
			}
			if op == "Attempts" && fetches.Load() > 0 {
				if reading.Add(1) == 2 {
					if n := fetches.Load(); n != 1 {
						f.t.Errorf("%d fetches have begun before the first batch has its workers", n)
					}
					close(bothRead)
				}
				<-bothRead
			}
			return nil
		}
		f.startBatches(8, batchCall.writeEffects)
		f.wantAcks(8)
	},

	"under rate_limit, a call holds one message": func(f *fixture) {
		f.settings.RateInterval = time.Millisecond
		f.wantCallsOfOne()
	},

	"on a store that is no Batcher, a call holds one message": func(f *fixture) {
		f.config.Store = struct{ driver.Store }{f.store}
		f.wantCallsOfOne()
	},

	"max_concurrency counts calls": func(f *fixture) {
		f.settings.MaxConcurrency = 1
		f.settings.MaxBatchSize = 3
		other := driver.Slot{Queue: f.queue.Name, Of: 1, Token: "other", Lease: time.Hour}
		f.equal("the result of TakeSlot for a free slot", must(f.store.TakeSlot(f.ctx, other))(f), true)
		refused := f.whenCalled("after TakeSlot", 2)
		f.send(numbered(6)...)

		run := f.startBatches(6, batchCall.writeEffects)
		await(f, "the requests for a slot", refused)
		f.wantBatchCalls(run)
		other.Lease = 0
		must(f.store.KeepSlot(f.ctx, other))(f)
		f.wantAcks(6)
		f.wantBatchCalls(run, "0 1 2", "3 4 5")
	},
}

// failedCallTests check what follows a call that fails.
var failedCallTests = testGroup{
	"one bad message takes few calls, and only it is retried": func(f *fixture) {
		f.send(numbered(8)...)
		run := f.startBatches(8, failWith("5", errInjected))
		f.wantRetriesUntilAcks(8, "5")
		f.wantEffects(numbered(8)...)
		calls := run.callsSoFar()
		f.assert(len(calls) <= 10 && slices.Contains(calls, "0 1 2 3"), "the calls were %q", calls)
	},

	"RetryAfter and Snooze delay only their message": func(f *fixture) {
		f.send(numbered(6)...)
		snoozing := failWith("4", runtime.Snooze(time.Hour))
		f.startBatches(6, func(c batchCall) error {
			if c.attemptOf("1") == 1 {
				return runtime.RetryAfter(time.Minute, errInjected)
			}
			return snoozing(c)
		})
		f.wantRetriesUntilAcks(5, "1")
		f.equal("the delay of the snooze", await(f, "the snooze", f.handedBack).Delay, time.Hour)
		f.wantEffects("0", "1", "2", "3", "5")
	},

	"a failure that would be final is tried in a transaction of its own": func(f *fixture) {
		f.settings.MaxRetries = 0
		f.send("0", "1")
		var failedAlone atomic.Bool
		f.startBatches(2, func(c batchCall) error {
			if c.attemptOf("0") == 0 || len(c.orders) == 1 && failedAlone.Swap(true) {
				return c.writeEffects()
			}
			return errInjected
		})
		f.wantAcks(2)
		f.wantEffects("0", "1")
	},

	"a statement that cannot share a transaction gives each part its own": func(f *fixture) {
		var transactions atomic.Int32
		f.fault = func(op string) error {
			if op == "CompleteBatch" || op == "Complete" {
				transactions.Add(1)
			}
			return nil
		}
		f.send(numbered(8)...)
		run := f.startBatches(8, func(c batchCall) error {
			if _, err := c.tx.ExecContext(c.ctx, "SAVEPOINT own"); err != nil {
				f.t.Errorf("the handler was refused a savepoint: %v", err)
			}
			return failWith("5", errInjected)(c)
		})
		f.wantRetriesUntilAcks(8, "5")
		f.wantEffects(numbered(8)...)
		f.equal("the number of transactions", int(transactions.Load()), len(run.callsSoFar()))
	},

	"such a statement in a smaller call costs no attempt": func(f *fixture) {
		f.send(numbered(8)...)
		f.startBatches(8, func(c batchCall) error {
			if c.attemptOf("5") == 1 {
				return errInjected
			}
			_, err := c.tx.ExecContext(c.ctx, "SAVEPOINT own")
			return errors.Join(err, c.writeEffects())
		})
		f.wantRetriesUntilAcks(8, "5")
		f.wantEffects(numbered(8)...)
	},

	"a failure of no one message is logged": func(f *fixture) {
		warned := f.whenLogged("a call failed, and its messages then succeeded in smaller calls", "too many rows")
		// On a busy machine, a transaction may end before all its parts have run. So there are several batches.
		f.settings.MaxBatchSize = 4
		f.send(numbered(20)...)
		f.startBatches(20, func(c batchCall) error {
			if len(c.orders) > 2 {
				return errors.New("too many rows")
			}
			return c.writeEffects()
		})
		f.wantAcks(20)
		await(f, "the warning", warned)
	},

	"a commit's reply is lost": func(f *fixture) {
		f.failTimes("after CompleteBatch", 1)
		f.send(numbered(5)...)
		run := f.startBatches(5, batchCall.writeEffects)
		f.wantAcks(5)
		f.wantBatchCalls(run, "0 1 2 3 4")
		f.wantEffects(numbered(5)...)
	},

	"after an outage, each message has a transaction of its own": func(f *fixture) {
		f.intercept("after CompleteBatch", 1, driver.Mark(errInjected, driver.ErrUnavailable))
		f.send(numbered(4)...)
		run := f.startBatches(4, func(c batchCall) error {
			if len(c.orders) == 4 {
				_, _ = c.tx.ExecContext(c.ctx, "SAVEPOINT own") // keeps the store from trying smaller calls
				return errInjected
			}
			return c.writeEffects()
		})
		f.wantAcks(4)
		f.wantBatchCalls(run, "0 1 2 3", "0", "1", "2", "3")
	},

	"after a timeout, the messages run one by one, and calls are smaller": func(f *fixture) {
		f.settings.Timeout = shortLease
		f.settings.MaxBatchSize = 4
		f.config.Workers = 1
		warned := f.whenLogged("a batch timed out", "")
		f.send(numbered(8)...)
		run := f.startBatches(8, func(c batchCall) error {
			err := c.writeEffects()
			if len(c.orders) == 4 {
				<-c.ctx.Done()
			}
			return errors.Join(err, c.ctx.Err())
		})
		f.wantAcks(8)
		await(f, "the warning", warned)
		f.wantBatchCalls(run, "0 1 2 3", "0", "1", "2", "3", "4 5", "6 7")
		f.wantEffects(numbered(8)...)
	},

	"an abandoned call keeps no key, and can write nothing": func(f *fixture) {
		f.settings.Timeout = time.Second
		f.settings.MaxRetries = 100 // A busy machine may let other calls time out too.
		f.send(numbered(3)...)
		resumed, resume := context.WithCancel(f.ctx)
		defer resume()
		lateWrite := make(chan error, 1)
		f.startBatches(3, func(c batchCall) error {
			err := c.writeEffects()
			if len(c.orders) > 1 {
				<-resumed.Done()
				lateWrite <- insertEffect(context.WithoutCancel(c.ctx), c.tx, "late")
			}
			return err
		})
		f.retriesUntilAcks(3)
		resume()
		f.assert(await(f, "the late write", lateWrite) != nil, "an abandoned call could write")
		f.wantEffects(numbered(3)...)
	},

	"a call that loses its slot costs no attempt": func(f *fixture) {
		f.settings.MaxConcurrency = 1
		f.config.Lease = shortLease
		store := &slotLoser{spy: f.config.Store.(*spy)}
		f.config.Store = store
		f.send(numbered(4)...)
		f.startBatches(4, func(c batchCall) error {
			if len(c.orders) == 4 && !store.hasLost.Load() {
				store.losesNext.Store(true)
				<-c.ctx.Done()
			}
			if c.deliveries[0].Attempt > 1 {
				f.t.Errorf("order %s has spent an attempt", c.orders[0])
			}
			return errors.Join(c.ctx.Err(), c.writeEffects())
		})
		f.awaitEffects(numbered(4))
	},
}

// stoppedBatchTests check a batch whose queue stops while it runs.
var stoppedBatchTests = testGroup{
	"a shutdown commits the call that runs, and hands back the other": func(f *fixture) {
		f.config.Middleware = []runtime.Middleware{passOn}
		f.config.Store = f.store
		f.sendForTenants("a", "a", "b", "b")
		run := f.duringFirstCall(4, nil, func(run *batchRun) { run.cancel() })
		await(f, "Run to return", run.done)
		f.wantBatchCalls(run, "0 1")
		f.wantEffects("0", "1")

		next := f.startBatches(2, batchCall.writeEffects)
		f.wantAcks(4)
		f.wantBatchCalls(next, "2 3") // They share a call, so they count as never delivered.
	},

	"a shutdown starts no smaller call": func(f *fixture) {
		f.send(numbered(4)...)
		run := f.duringFirstCall(4, errInjected, func(run *batchRun) { run.cancel() })
		await(f, "Run to return", run.done)
		f.wantBatchCalls(run, "0 1 2 3")
		f.wantEffects()

		next := f.startBatches(4, batchCall.writeEffects)
		f.wantAcks(4)
		f.wantBatchCalls(next, "0 1 2 3")
	},

	"a call that outlasts the grace period costs no attempt": func(f *fixture) {
		f.config.ShutdownGrace = time.Millisecond
		f.send(numbered(4)...)
		started := make(chan struct{})
		run := f.startBatches(4, func(c batchCall) error {
			err := c.writeEffects()
			close(started)
			<-c.ctx.Done()
			return errors.Join(err, c.ctx.Err())
		})
		await(f, "the call to start", started)
		f.stop(run)
		f.equal("the number of hand-backs", len(f.handedBack), 4)
		f.wantEffects()
	},

	"a pause starts no smaller call": func(f *fixture) {
		pauses := f.countPauses()
		f.config.Store = withSeparatePauses(f)
		f.send(numbered(4)...)
		run := f.duringFirstCall(4, errInjected, func(*batchRun) {
			record := driver.Pause{Queue: f.queue.Name, Cause: driver.PausedByOperator, Since: time.Now(), Version: "1"}
			must(f.config.Store.(driver.PauseKeeper).SwapPause(f.ctx, record, ""))(f)
			f.waitUntil("the process has paused", func() bool { return pauses.Load() == 1 })
		})
		for range 4 {
			await(f, "a hand-back", f.handedBack)
		}
		f.wantBatchCalls(run, "0 1 2 3")
		f.wantEffects()
	},

	"a throttle ends the batch": func(f *fixture) { f.wantThrottleEndsBatch("SELECT 1") },

	"a throttle ends a batch whose parts share no transaction": func(f *fixture) {
		f.wantThrottleEndsBatch("SAVEPOINT own")
	},

	"an outage behind a breaker makes no dead letter": func(f *fixture) {
		pauses := f.countPauses()
		withoutSpy(f)
		f.settings.MaxRetries = 2
		f.settings.Breaker = runtime.Breaker{Failures: 3, Pause: 50 * time.Millisecond}
		f.config.Lease = pausedFetchLease
		f.send(numbered(20)...)
		run := f.startBatches(20, func(c batchCall) error {
			if pauses.Load() == 0 {
				return errInjected
			}
			return c.writeEffects()
		})
		f.awaitEffects(numbered(20))
		f.stop(run)
		f.wantNoDeadLetter()
	},

	"bad messages among good ones open no breaker": func(f *fixture) {
		pauses := f.countPauses()
		f.config.Store = f.store
		f.settings.Breaker = runtime.Breaker{Failures: 3, Pause: time.Hour}
		f.send(numbered(32)...)
		f.startBatches(32, failWith("0", errInjected)) // This fails six calls in a row.
		f.wantRetriesUntilAcks(32, "0")
		f.equal("the number of pauses", int(pauses.Load()), 0)
	},
}

// aroundCallTests check what middleware and an observer see of a call.
var aroundCallTests = testGroup{
	"middleware runs once around the messages with equal headers": func(f *fixture) {
		type tenantKey struct{}
		seen := make(chan string, 10)
		f.config.Middleware = []runtime.Middleware{
			func(ctx context.Context, d runtime.Delivery, next func(context.Context) error) error {
				var keys []string
				for _, member := range d.Batch() {
					keys = append(keys, member.Key+"@"+member.Header("tenant"))
				}
				seen <- fmt.Sprintf("%s %s %q %v", d.Queue, d.Message, d.Key, keys)
				return next(context.WithValue(ctx, tenantKey{}, d.Header("tenant")))
			},
		}
		f.config.Store = f.store
		f.sendForTenants("a", "b", "a", "c", "b")
		f.startBatches(5, func(c batchCall) error {
			return insertEffect(c.ctx, c.tx, fmt.Sprint(c.ctx.Value(tenantKey{}), c.orders))
		})
		f.wantAcks(5)
		f.wantEffects("a[0 2]", "b[1 4]", "c[3]")
		f.equal("what the middleware saw", drain(seen), []string{
			`payments Charge "" [payments:0@a payments:2@a]`,
			`payments Charge "" [payments:1@b payments:4@b]`,
			`payments Charge "payments:3" [payments:3@c]`,
		})
	},

	"headers split no call without middleware": func(f *fixture) {
		f.config.Store = f.store
		f.sendForTenants("a", "b")
		run := f.startBatches(2, batchCall.writeEffects)
		f.wantAcks(2)
		f.wantBatchCalls(run, "0 1")
	},

	"the headers of traces split no call": func(f *fixture) {
		f.config.Middleware = []runtime.Middleware{passOn}
		for _, order := range numbered(2) {
			body := must(f.message.Encode(f.queue, charge{Order: order, Amount: 1}))(f)
			traced := driver.Outgoing{Body: body, Header: map[string]string{"traceparent": order}}
			f.noError(f.broker.Send(f.ctx, f.driverQueue(), []driver.Outgoing{traced}))
		}
		run := f.startBatches(2, batchCall.writeEffects)
		f.wantAcks(2)
		f.wantBatchCalls(run, "0 1")
	},

	"a middleware's error rolls a call back": func(f *fixture) {
		isRefused := func(d runtime.Delivery) bool { return d.Key == "payments:2" }
		f.config.Middleware = []runtime.Middleware{
			func(ctx context.Context, d runtime.Delivery, next func(context.Context) error) error {
				err := next(ctx)
				if slices.ContainsFunc(d.Batch(), isRefused) {
					return runtime.Permanent(errInjected)
				}
				return err
			},
		}
		f.send(numbered(4)...)
		f.startBatches(4, batchCall.writeEffects)
		f.wantAcks(4)
		f.equal("the dead letter's key", f.nextDeadLetter().Key, "payments:2")
		f.wantEffects("0", "1", "3")
	},

	"the observer sees each message once, and only the sends that commit": func(f *fixture) {
		observer := &callObserver{events: make(chan string, 100)}
		f.config.Observer = observer
		f.send("0", "1", "2", "3", "1")
		refunds := &wire.Queue{Name: "refunds", Retention: time.Hour, MaxMessageSize: 1000}
		f.startBatches(5, func(c batchCall) error {
			traced, _ := c.ctx.Value(traceKey{}).(string)
			if isAlone := len(c.orders) == 1; isAlone != (traced == c.deliveries[0].ID) {
				f.t.Errorf("the call for %v has the context of the message %q", c.orders, traced)
			}
			for _, order := range c.orders {
				if err := runtime.Send(c.ctx, c.tx, refunds, f.message, charge{Order: order}, nil); err != nil {
					return err
				}
			}
			return failWith("2", errInjected)(c)
		})
		f.wantRetriesUntilAcks(5, "2")

		f.equal("what the observer saw", drain(observer.events), []string{
			"payments:0 done true", "payments:1 done true", "payments:1 duplicate false", "payments:2 done true",
			"payments:2 retry true", "payments:3 done true", "send", "send", "send", "send",
		})
		f.waitUntil("the sends are relayed", func() bool {
			var total, relayed int
			const query = "SELECT COUNT(*), COUNT(*) FILTER (WHERE lane LIKE '%refunds') FROM qgen_messages"
			f.noError(f.db.QueryRowContext(f.ctx, query).Scan(&total, &relayed))
			return total == 4 && relayed == 4
		})
	},
}

// writeCall is a batch handler whose effect is one row that shows the whole call.
func writeCall[T any](ctx context.Context, tx runtime.Tx, msgs []T, ds []runtime.Delivery) error {
	return insertEffect(ctx, tx, fmt.Sprint(ds[0].Message, " ", msgs))
}

// failWith returns a handler that writes its effects, and then fails if it has the first attempt of an order.
func failWith(order string, failure error) func(batchCall) error {
	return func(c batchCall) error {
		err := c.writeEffects()
		if c.attemptOf(order) == 1 {
			return failure
		}
		return err
	}
}

func passOn(ctx context.Context, _ runtime.Delivery, next func(context.Context) error) error {
	return next(ctx)
}

// drain returns what a channel holds, sorted.
func drain(events <-chan string) (all []string) {
	for len(events) > 0 {
		all = append(all, <-events)
	}
	slices.Sort(all)
	return all
}

func (f *fixture) stop(run *batchRun) {
	f.t.Helper()
	run.cancel()
	await(f, "Run to return", run.done)
}

// wantBatchCalls expects exactly these calls so far, in any order.
func (f *fixture) wantBatchCalls(run *batchRun, want ...string) {
	f.t.Helper()
	got := slices.Sorted(slices.Values(run.callsSoFar()))
	f.equal("the calls", fmt.Sprintf("%q", got), fmt.Sprintf("%q", slices.Sorted(slices.Values(want))))
}

func (f *fixture) wantCallsOfOne() {
	f.t.Helper()
	f.send(numbered(3)...)
	run := f.startBatches(3, batchCall.writeEffects)
	f.wantAcks(3)
	f.wantBatchCalls(run, "0", "1", "2")
	f.wantEffects(numbered(3)...)
}

// wantThrottleEndsBatch runs a handler that is throttled in each call, after the given statement.
func (f *fixture) wantThrottleEndsBatch(statement string) {
	const messages = 32
	f.config.Store = f.store
	f.config.Workers = 1
	f.settings.MaxRetries = 0
	f.send(numbered(messages)...)
	run := f.startBatches(messages, func(c batchCall) error {
		_, err := c.tx.ExecContext(c.ctx, statement)
		return runtime.Throttle(time.Hour, errors.Join(err, c.writeEffects(), errInjected))
	})
	for range messages {
		await(f, "a hand-back", f.handedBack)
	}
	f.stop(run)

	calls := len(run.callsSoFar())
	f.assert(calls <= 7, "the handler was called %d times, although the first call was throttled", calls)
	f.equal("the cause of the pause", f.readPauses("")[0].Cause, driver.PausedByThrottle)
	f.wantNoDeadLetter()
	f.wantEffects()
}

// sendForTenants sends the orders from "0" on, each with the next of the given values in its header "tenant".
func (f *fixture) sendForTenants(tenants ...string) {
	for i, tenant := range tenants {
		options := []runtime.SendOption{runtime.Header("tenant", tenant)}
		f.noError(runtime.Send(f.ctx, f.broker, f.queue, f.message, charge{Order: fmt.Sprint(i), Amount: 1}, options))
	}
}

// duringFirstCall starts a consumer whose calls write their effects and end with result. The first waits for act.
func (f *fixture) duringFirstCall(sent int, result error, act func(*batchRun)) *batchRun {
	started, signalStart := context.WithCancel(context.Background())
	resumed, resume := context.WithCancel(f.ctx)
	defer resume()
	run := f.startBatches(sent, func(c batchCall) error {
		signalStart()
		<-resumed.Done()
		return errors.Join(c.writeEffects(), result)
	})
	await(f, "the first call", started.Done())
	act(run)
	return run
}

// whenLogged returns a channel that is closed once a line of the log has both of the given texts.
func (f *fixture) whenLogged(message, detail string) <-chan struct{} {
	logged := make(chan struct{})
	signal := sync.OnceFunc(func() { close(logged) })
	f.config.Logger = slog.New(slog.NewTextHandler(lineWriter(func(line string) {
		if strings.Contains(line, message) && strings.Contains(line, detail) {
			signal()
		}
	}), nil))
	return logged
}

type lineWriter func(string)

func (w lineWriter) Write(line []byte) (int, error) {
	w(string(line))
	return len(line), nil
}

// A slotLoser is a store that gives out any number of slots, and can refuse the next renewal of one.
type slotLoser struct {
	*spy
	losesNext, hasLost atomic.Bool
}

func (*slotLoser) TakeSlot(context.Context, driver.Slot) (bool, error) { return true, nil }

func (s *slotLoser) KeepSlot(context.Context, driver.Slot) (bool, error) {
	return !s.losesNext.Load() || s.hasLost.Swap(true), nil
}

// withSeparatePauses returns the store with its pauses in a database of their own. On SQLite, an operator could
// otherwise not pause a queue while one of its calls holds the lock for writes.
func withSeparatePauses(f *fixture) driver.Store {
	pauses := must(sqlite.Open(f.ctx, ":memory:"))(f)
	f.t.Cleanup(func() { _ = pauses.Close() })
	return struct {
		driver.Store
		driver.Batcher
		driver.AttemptLog
		driver.PauseKeeper
	}{f.store, f.batcher(), pauses, pauses}
}

// traceKey is the key of the value that a callObserver puts in a delivery's context: the message's id.
type traceKey struct{}

// A callObserver records the end of each delivery, and each send in a transaction that has committed.
type callObserver struct{ events chan string }

func (o *callObserver) Deliver(
	ctx context.Context, _ driver.Queue, msg *driver.Message,
) (context.Context, func(driver.Result)) {
	return context.WithValue(ctx, traceKey{}, msg.ID), func(r driver.Result) {
		o.events <- fmt.Sprint(r.Key, " ", r.Outcome, " ", r.Handled)
	}
}

func (*callObserver) Send(ctx context.Context, _ driver.Queue, _ []driver.Outgoing) (context.Context, func(error)) {
	return ctx, func(error) {}
}

func (o *callObserver) SendInTx(
	ctx context.Context, _ driver.Queue, _ []driver.Outgoing,
) (context.Context, func(error), func()) {
	return ctx, func(error) {}, func() { o.events <- "send" }
}

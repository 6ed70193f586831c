package drivertest

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// backPressureTests check a breaker, a throttle and an operator's pause. Several calls of runtime.Run stand in for
// several processes. A pair must either keep pauses or be refused a breaker.
var backPressureTests = testGroup{
	"an outage behind a breaker makes one alert and no dead letter": outageBehindABreaker,
	"a throttle spends no attempt":                                  throttleSpendsNoAttempt,
	"an operator's pause hands back what has not started":           pauseHandsBack,
	"a store that cannot keep pauses is refused a breaker":          refusedABreaker,
}

const (
	replicas = 3
	// pausedFetchLease is the lease in tests that pause many times. A pause ends a fetch, and if the broker is slow
	// to answer, the messages of that fetch come again only when their leases end.
	pausedFetchLease = maxWait / 3
)

// A pauseLog is a log handler that counts the pauses that the processes have begun.
type pauseLog struct {
	slog.Handler
	begun *atomic.Int32
}

func (l pauseLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return pauseLog{l.Handler.WithAttrs(attrs), l.begun}
}

func (l pauseLog) Handle(ctx context.Context, r slog.Record) error {
	if r.Message == "the queue is paused" {
		l.begun.Add(1)
	}
	return l.Handler.Handle(ctx, r)
}

// countPauses returns the number of times that a process has found the queue paused.
func (f *fixture) countPauses() *atomic.Int32 {
	f.pauseKeeper() // skips the test if the store keeps no pauses
	begun := new(atomic.Int32)
	f.config.Logger = slog.New(pauseLog{f.config.Logger.Handler(), begun})
	return begun
}

// startReplicas starts several consumers with one handler, and returns a function that stops them all.
func (f *fixture) startReplicas(handle func(call) error) (stop func()) {
	var stops []func()
	for range replicas {
		stops = append(stops, f.start(handle))
	}
	return func() {
		var stopping sync.WaitGroup
		for _, stop := range stops {
			stopping.Go(stop)
		}
		stopping.Wait()
	}
}

// awaitEffects waits for an effect for each order, and expects no other.
func (f *fixture) awaitEffects(orders []string) {
	f.t.Helper()
	f.waitUntil("each message has its effect", func() bool {
		f.wantNoDeadLetter()
		var n int
		f.noError(f.db.GetContext(f.ctx, &n, "SELECT COUNT(*) FROM effects"))
		return n >= len(orders)
	})
	f.wantEffects(orders...)
}

func outageBehindABreaker(f *fixture) {
	const messages, probes = 120, 3
	breaker := runtime.Breaker{Failures: 10, Pause: 150 * time.Millisecond}
	keeper := f.pauseKeeper()
	f.external = true
	f.settings.MaxRetries = 2
	f.settings.Backoff = runtime.Backoff{Initial: 500 * time.Millisecond, Factor: 1, Max: time.Second}
	f.settings.Breaker = breaker
	f.config.Workers, f.config.Lease = 4, pausedFetchLease
	var alerts atomic.Int32
	f.config.OnError = func(_ context.Context, err error) {
		if strings.Contains(err.Error(), "breaker") {
			alerts.Add(1)
		}
	}

	// The provider is down until it has refused several probes. A call is known to be one if the store shows a
	// probe's lease, which is far longer than the breaker's pause.
	var probed, others atomic.Int32
	isProbing := func(ctx context.Context) bool {
		found, err := keeper.Pauses(ctx, "")
		return err == nil && len(found.Records) > 0 && found.Records[0].NextProbe.Sub(found.Now) > 2*breaker.Pause
	}
	orders := numbered(messages)
	f.send(orders...)
	stop := f.startReplicas(func(c call) error {
		switch {
		case probed.Load() >= probes:
			return f.writeEffect(c)
		case isProbing(c.ctx):
			probed.Add(1)
		default:
			others.Add(1)
		}
		return errInjected
	})

	f.awaitEffects(orders)
	stop()
	f.wantNoDeadLetter()
	f.equal("the number of alerts", int(alerts.Load()), 1)
	// Beside the failures that open the breaker, each worker can have had one in flight.
	got, most := int(others.Load()), breaker.Failures+replicas*f.config.Workers
	f.assert(got <= most, "the provider has refused %d calls that were no probes, want at most %d", got, most)
}

func throttleSpendsNoAttempt(f *fixture) {
	f.pauseKeeper()
	f.external = true
	f.settings.MaxRetries = 0
	f.config.Workers, f.config.Lease = 2, pausedFetchLease

	// The provider refuses more calls than all workers can make in two pauses.
	refusals := 2*replicas*f.config.Workers + 1
	var refused atomic.Int32
	orders := numbered(50)
	f.send(orders...)
	start := time.Now()
	stop := f.startReplicas(func(c call) error {
		if c.delivery.Attempt != 1 {
			f.t.Errorf("a message has come as attempt %d", c.delivery.Attempt)
		}
		if int(refused.Add(1)) <= refusals {
			return runtime.Throttle(200*time.Millisecond, errInjected)
		}
		return f.writeEffect(c)
	})

	f.awaitEffects(orders)
	f.wantNotEarly("the last effect", start, 2*200*time.Millisecond)
	stop()
	f.wantNoDeadLetter()
	f.equal("the cause of the pause", f.readPauses("")[0].Cause, driver.PausedByThrottle)
}

func pauseHandsBack(f *fixture) {
	pauses := f.countPauses()
	f.external = true
	f.settings.MaxRetries = 0
	f.config.Workers = 1

	// The first handler runs until the pause has begun, while the rest of its batch waits for the worker.
	orders := numbered(5)
	f.send(orders...)
	started := make(chan struct{}, len(orders))
	finish, letFinish := context.WithCancel(f.ctx)
	defer letFinish()
	f.start(func(c call) error {
		started <- struct{}{}
		<-finish.Done()
		return f.writeEffect(c)
	})
	await(f, "the first handler to start", started)
	now := must(f.pauseKeeper().Pauses(f.ctx, ""))(f).Now
	record := driver.Pause{Queue: f.queue.Name, Cause: driver.PausedByOperator, Since: now, Version: "paused"}
	f.assert(f.swapPause(record, ""), "the pause was not stored")
	f.waitUntil("the process has paused", func() bool { return pauses.Load() == 1 })
	letFinish()

	// The lease is ten minutes, so another consumer can get the other messages only if they were handed back.
	sub := f.subscribe(f.config.Lease)
	var others []driver.Settlement
	for len(others) < len(orders)-1 {
		fetch := inBackground("a Fetch of what the paused queue has handed back", func() ([]*driver.Message, error) {
			return sub.Fetch(f.ctx, len(orders))
		})
		for _, msg := range must(fetch.result(f))(f) {
			others = append(others, driver.Settlement{Message: msg, Action: driver.HandBack})
		}
	}
	f.noError(sub.Settle(f.ctx, others))
	f.wantCalls(1)

	record.Until, record.Version = now, "resumed"
	f.assert(f.swapPause(record, "paused"), "the end of the pause was not stored")
	f.awaitEffects(orders)
	f.wantCalls(len(orders))
}

func refusedABreaker(f *fixture) {
	if keeper, ok := f.store.(driver.PauseKeeper); ok && keeper.CheckPauses() == nil {
		f.notApplicable("the store keeps pauses")
	}
	f.settings.Breaker = runtime.Breaker{Failures: 10, Pause: time.Second}
	ctx, cancel := context.WithTimeout(f.ctx, f.maxWait)
	defer cancel()
	consumer := runtime.NewConsumer(f.queue, f.settings, appendBalance(f.queue.Name))
	f.wantRefusal("Run", "breaker", runtime.Run(ctx, f.config, consumer))
}

package runtime_test

import (
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/queuetest"
)

type nextFunc = func(context.Context) error

// A middlewareTest is a queue with one message, whose handler runs inside middleware.
type middlewareTest struct {
	q    *queuetest.Queues
	runs atomic.Int32 // of the handler
}

// The kinds of handler.
const (
	transactional = "transactional"
	external      = "external"
	hold          = "hold"
)

// newMiddlewareTest consumes with a handler of the given kind, which ends by calling finish. A transactional
// one first adds a row to the table effects.
func newMiddlewareTest(
	t *testing.T, kind string, timeout time.Duration, finish nextFunc, middleware ...runtime.Middleware,
) *middlewareTest {
	m := &middlewareTest{q: queuetest.New(t)}
	m.q.DB.MustExec("CREATE TABLE effects (n INTEGER)")
	handler := runtime.External(message, func(ctx context.Context, _ note, _ runtime.Delivery) error {
		m.runs.Add(1)
		return finish(ctx)
	})
	if kind == transactional {
		handle := func(ctx context.Context, tx runtime.Tx, _ note, _ runtime.Delivery) error {
			m.runs.Add(1)
			if _, err := tx.ExecContext(context.WithoutCancel(ctx), "INSERT INTO effects VALUES (1)"); err != nil {
				return err
			}
			return finish(ctx)
		}
		handler = runtime.Transactional(message, handle)
	}

	settings := runtime.Settings{
		MaxRetries:  1,
		Timeout:     timeout,
		Backoff:     runtime.Backoff{Initial: time.Second, Factor: 1, Max: time.Second},
		HoldInDoubt: kind == hold,
	}
	m.q.Use(middleware...)
	m.q.Consume(runtime.NewConsumer(queue, settings, handler))
	storetest.OK(t, runtime.Send(t.Context(), m.q, queue, message, note{"a"}, nil))
	return m
}

func returns(err error) nextFunc { return func(context.Context) error { return err } }

// after returns a middleware that calls next, ignores its result, and ends by calling finish.
func after(finish nextFunc) runtime.Middleware {
	return func(ctx context.Context, _ runtime.Delivery, next nextFunc) error {
		_ = next(ctx)
		return finish(ctx)
	}
}

// instead returns a middleware that calls finish in place of next.
func instead(finish nextFunc) runtime.Middleware {
	return func(ctx context.Context, _ runtime.Delivery, _ nextFunc) error { return finish(ctx) }
}

func passOn(ctx context.Context, _ runtime.Delivery, next nextFunc) error { return next(ctx) }

func TestMiddlewareCannotBreakThePromise(t *testing.T) {
	const done, retry, inDoubt, permanent = "done", "retry in 1s", "dead letter (in_doubt)", "dead letter (permanent)"
	var (
		errBad   = errors.New("bad")
		succeeds = returns(nil)
		fails    = returns(errBad)
		notDone  = returns(runtime.NotDone(errBad))
		refuses  = returns(runtime.Permanent(errBad))
		panics   = func(context.Context) error { panic("bad") }
		exits    = func(context.Context) error { goruntime.Goexit(); return nil }
	)
	twice := func(ctx context.Context, _ runtime.Delivery, next nextFunc) error {
		_ = next(ctx)
		return next(ctx)
	}
	manyAtOnce := func(ctx context.Context, _ runtime.Delivery, next nextFunc) error {
		var calls sync.WaitGroup
		for range 8 {
			calls.Go(func() { _ = next(ctx) })
		}
		calls.Wait()
		return nil
	}
	commits := func(ctx context.Context, d runtime.Delivery, _ nextFunc) error {
		return d.Commit(ctx, func(runtime.Tx) error { return nil })
	}
	nilContext := func(_ context.Context, _ runtime.Delivery, next nextFunc) error { return next(nil) }

	for _, tc := range []struct {
		name       string
		middleware runtime.Middleware
		handler    nextFunc
		runs       int32
		want       [3]string // for a transactional handler, an external one, and one under hold
	}{
		{"success", passOn, succeeds, 1, [3]string{done, done, done}},
		{"failure", passOn, fails, 1, [3]string{retry, retry, inDoubt}},
		{"NotDone", passOn, notDone, 1, [3]string{retry, retry, retry}},
		{"nil without next", instead(succeeds), succeeds, 0, [3]string{retry, retry, retry}},
		{"error without next", instead(fails), succeeds, 0, [3]string{retry, retry, retry}},
		{"Permanent without next", instead(refuses), succeeds, 0, [3]string{permanent, permanent, permanent}},
		{"panic without next", instead(panics), succeeds, 0, [3]string{retry, retry, retry}},
		{"Commit without next", commits, succeeds, 0, [3]string{retry, retry, retry}},
		{"nil context", nilContext, succeeds, 0, [3]string{retry, retry, retry}},
		{"error after success", after(fails), succeeds, 1, [3]string{retry, done, done}},
		{"Permanent after success", after(refuses), succeeds, 1, [3]string{permanent, done, done}},
		{"panic after success", after(panics), succeeds, 1, [3]string{retry, done, done}},
		{"Goexit after success", after(exits), succeeds, 1, [3]string{retry, done, done}},
		{"nil after failure", after(succeeds), fails, 1, [3]string{retry, retry, inDoubt}},
		{"nil after panic", after(succeeds), panics, 1, [3]string{retry, retry, inDoubt}},
		{"nil after Permanent", after(succeeds), refuses, 1, [3]string{permanent, permanent, permanent}},
		{"NotDone after failure", after(notDone), fails, 1, [3]string{retry, retry, inDoubt}},
		{"Permanent after failure", after(refuses), fails, 1, [3]string{permanent, permanent, inDoubt}},
		{"error after NotDone", after(fails), notDone, 1, [3]string{retry, retry, retry}},
		{"Permanent after NotDone", after(refuses), notDone, 1, [3]string{permanent, permanent, permanent}},
		{"twice after success", twice, succeeds, 1, [3]string{retry, done, done}},
		{"twice after failure", twice, fails, 1, [3]string{retry, retry, inDoubt}},
		{"many at once", manyAtOnce, succeeds, 1, [3]string{done, done, done}},
		{"panic on another goroutine", manyAtOnce, panics, 1, [3]string{retry, retry, inDoubt}},
		{"Goexit on another goroutine", manyAtOnce, exits, 1, [3]string{retry, retry, inDoubt}},
	} {
		for i, kind := range []string{transactional, external, hold} {
			t.Run(tc.name+"/"+kind, func(t *testing.T) {
				m := newMiddlewareTest(t, kind, time.Hour, tc.handler, passOn, tc.middleware, passOn)
				storetest.Equal(t, m.q.Deliver().String(), tc.want[i])
				storetest.Equal(t, m.runs.Load(), tc.runs)

				isDone := tc.want[i] == done
				storetest.Equal(t, m.q.Count("SELECT COUNT(*) FROM effects") == 1, isDone && kind == transactional)
				storetest.Equal(t, m.q.Count("SELECT COUNT(*) FROM qgen_processed_messages WHERE state = 'done'") == 1,
					isDone)
			})
		}
	}
}

func TestNextAfterTheMiddlewareHasReturned(t *testing.T) {
	var late nextFunc
	m := newMiddlewareTest(t, external, time.Hour, returns(nil),
		func(ctx context.Context, _ runtime.Delivery, next nextFunc) error {
			_ = next(ctx)
			return late(ctx) // The delivery is still going on.
		},
		func(_ context.Context, _ runtime.Delivery, next nextFunc) error {
			late = next
			return nil
		})
	storetest.WantError(t, m.q.Deliver()[0].Err, "cannot call next after it has returned")
	storetest.WantError(t, late(t.Context()), "cannot call next after it has returned")
	storetest.Equal(t, m.runs.Load(), int32(0))
}

func TestDeliveryWaitsForAHandlerThatItsMiddlewareHasLeft(t *testing.T) {
	for kind, want := range map[string]string{transactional: "retry in 1s", external: "done", hold: "done"} {
		started := make(chan struct{})
		var leftBehind nextFunc
		handler := func(ctx context.Context) error {
			close(started)
			storetest.Eventually(t, "the middleware has returned", func() bool {
				return strings.Contains(leftBehind(ctx).Error(), "after it has returned")
			})
			return ctx.Err()
		}
		leaves := func(ctx context.Context, _ runtime.Delivery, next nextFunc) error {
			leftBehind = next
			go func() { _ = next(ctx) }()
			<-started
			return nil
		}
		m := newMiddlewareTest(t, kind, time.Hour, handler, leaves)
		storetest.Equal(t, m.q.Deliver().String(), want)
		storetest.Equal(t, m.q.Count("SELECT COUNT(*) FROM effects"), 0)
	}
}

func TestMiddlewareChangesTheContextInOrder(t *testing.T) {
	type key struct{}
	add := func(name string) runtime.Middleware {
		return func(ctx context.Context, d runtime.Delivery, next nextFunc) error {
			before, _ := ctx.Value(key{}).(string)
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			return next(context.WithValue(ctx, key{}, fmt.Sprintf("%s%s(%s %s) ", before, name, d.Queue, d.Message)))
		}
	}
	var got any
	var deadline time.Time
	m := newMiddlewareTest(t, transactional, time.Hour, func(ctx context.Context) error {
		got = ctx.Value(key{})
		deadline, _ = ctx.Deadline()
		return ctx.Err()
	}, add("outer"), add("inner"))
	storetest.Equal(t, m.q.Deliver().String(), "done")
	storetest.Equal(t, got, "outer(notes Note) inner(notes Note) ")
	storetest.Equal(t, time.Until(deadline) <= time.Minute, true)

	storetest.Equal(t, m.q.Redeliver().String(), "duplicate")
}

func TestMiddlewareCannotLiftTheTimeout(t *testing.T) {
	detaches := func(_ context.Context, _ runtime.Delivery, next nextFunc) error { return next(context.Background()) }
	waits := func(ctx context.Context) error {
		if _, ok := ctx.Deadline(); !ok {
			return nil
		}
		<-ctx.Done()
		return ctx.Err()
	}
	m := newMiddlewareTest(t, external, 20*time.Millisecond, waits, detaches)
	err := m.q.Deliver()[0].Err
	storetest.WantError(t, err, "timed out after 20ms")
	storetest.Equal(t, errors.Is(err, context.Canceled), false)
}

func TestHandlerDoesNotStartAfterItsTimeout(t *testing.T) {
	slow := func(ctx context.Context, _ runtime.Delivery, next nextFunc) error {
		<-ctx.Done()
		return next(context.WithoutCancel(ctx))
	}
	m := newMiddlewareTest(t, hold, time.Millisecond, returns(nil), slow)
	results := m.q.Deliver()
	storetest.Equal(t, results.String(), "retry in 1s")
	storetest.WantError(t, results[0].Err, "the handler was not started: the handler timed out")
	storetest.Equal(t, m.runs.Load(), int32(0))
}

func TestCommitOutlivesTheContextOfAMiddleware(t *testing.T) {
	q := queuetest.New(t)
	q.DB.MustExec("CREATE TABLE effects (n INTEGER)")
	var cancel context.CancelFunc
	q.Use(func(ctx context.Context, _ runtime.Delivery, next nextFunc) error {
		ctx, cancel = context.WithCancel(ctx)
		return next(ctx)
	})
	handle := func(ctx context.Context, _ note, d runtime.Delivery) error {
		cancel()
		return d.Commit(ctx, func(tx runtime.Tx) error {
			_, err := tx.ExecContext(ctx, "INSERT INTO effects VALUES (1)")
			return err
		})
	}
	q.Consume(runtime.NewConsumer(queue, runtime.Settings{Timeout: time.Hour}, runtime.External(message, handle)))
	storetest.OK(t, runtime.Send(t.Context(), q, queue, message, note{"a"}, nil))
	storetest.Equal(t, q.Deliver().String(), "done")
	storetest.Equal(t, q.Count("SELECT COUNT(*) FROM effects"), 1)
}

func TestNilMiddlewareIsRefused(t *testing.T) {
	cfg := queuetest.New(t).Config()
	cfg.Middleware = []runtime.Middleware{passOn, nil}
	storetest.WantError(t, runtime.Run(t.Context(), cfg), "Config.Middleware[1] is nil")
}

func TestDeliveryHeader(t *testing.T) {
	q := queuetest.New(t)
	var got runtime.Delivery
	handle := func(_ context.Context, _ note, d runtime.Delivery) error {
		got = d
		return nil
	}
	q.Consume(runtime.NewConsumer(queue, runtime.Settings{Timeout: time.Hour}, runtime.External(message, handle)))
	header := map[string]string{
		"tenant": "north", "TENANT": "other", "Region": "eu", "REGION": "EU",
		"traceparent": "x", "Qgen-Order": "x", "Nats-Msg-Id": "x",
	}
	storetest.OK(t, q.Send(t.Context(), driver.Queue{Name: "notes"},
		[]driver.Outgoing{{Body: []byte(`{"text":"a"}`), Header: header}}))
	q.Deliver()

	changed := got.WithHeader("Tenant", "south")
	for name, want := range map[string]string{
		"tenant": "north", "Tenant": "north", "region": "EU", "missing": "", "": "",
		"traceparent": "", "Qgen-Order": "", "nats-msg-id": "",
	} {
		storetest.Equal(t, name+"="+got.Header(name), name+"="+want)
	}
	storetest.Equal(t, changed.Header("tenant")+" "+changed.Header("region"), "south EU")
	storetest.Equal(t, runtime.Delivery{}.WithHeader("a", "b").Header("A"), "b")
}

package otelqgen_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/internal/acceptance"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/internal/testspec"
	"github.com/qgen-go/qgen/runtime/otelqgen"
)

// A tracedService is a Config with one worker for each queue, whose spans are recorded.
type tracedService struct {
	t        *testing.T
	cfg      runtime.Config
	recorder *tracetest.SpanRecorder
	tracer   trace.Tracer
}

func newTracedService(t *testing.T, setup acceptance.Setup) tracedService {
	recorder := tracetest.NewSpanRecorder()
	traces := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	cfg, _, closeAll, err := setup.Open(t.Context())
	ok(t, err)
	t.Cleanup(func() { ok(t, closeAll()) })
	cfg.Workers = 1
	cfg.Logger = slog.New(slog.DiscardHandler)
	cfg.Observer, err = otelqgen.New(otelqgen.WithTracerProvider(traces))
	ok(t, err)
	return tracedService{t: t, cfg: cfg, recorder: recorder, tracer: traces.Tracer("app")}
}

// consumeUntil runs consumers until n spans have ended in all, and returns a line for each span, sorted.
func (s tracedService) consumeUntil(n int, consumers ...runtime.Consumer) (lines []string) {
	ctx, stop := context.WithCancel(s.t.Context())
	var run sync.WaitGroup
	var err error
	run.Go(func() { err = runtime.Run(ctx, s.cfg, consumers...) })
	storetest.Eventually(s.t, "the spans have ended", func() bool { return len(s.recorder.Ended()) >= n })
	stop()
	run.Wait()
	ok(s.t, err)

	spans := s.recorder.Ended()
	names := map[trace.SpanID]string{{}: "-"}
	for _, span := range spans {
		names[span.SpanContext().SpanID()] = span.Name()
	}
	for _, span := range spans {
		link := "-"
		for _, l := range span.Links() {
			link = names[l.SpanContext.SpanID()]
		}
		lines = append(lines, fmt.Sprintf("%s | %s | parent %s | link %s | %v", span.Name(),
			value(span.Attributes(), "qgen.outcome"), names[span.Parent().SpanID()], link, span.Status().Code))
	}
	slices.Sort(lines)
	return lines
}

func TestEachSubscriberGetsTheTraceAndTheHeaders(t *testing.T) {
	for name, setup := range setups {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTracedService(t, setup(t))
			ctx, app := s.tracer.Start(t.Context(), "app")
			publisher := testspec.NewEventsPublisher(s.cfg)
			ok(t, publisher.PublishRefund(ctx, testspec.Refund{Order: 1}, runtime.Header("Tenant", "north")))
			app.End()

			// The handler's own span shows what it has seen, and that it runs in the trace of its delivery.
			record := func(ctx context.Context, _ runtime.Tx, _ testspec.Event, d runtime.Delivery) error {
				_, span := s.tracer.Start(ctx, "tenant="+d.Header("tenant")+" traceparent="+d.Header("traceparent"))
				span.End()
				return nil
			}
			handle := testspec.Events(record)
			spans := s.consumeUntil(7, testspec.NewLedgerConsumer(handle), testspec.NewRefundsConsumer(handle))
			equal(t, spans, []string{
				"app | - | parent - | link - | Unset",
				"process ledger | done | parent - | link send ledger | Unset",
				"process refunds | done | parent - | link send refunds | Unset",
				"send ledger | - | parent app | link - | Unset",
				"send refunds | - | parent app | link - | Unset",
				"tenant=north traceparent= | - | parent process ledger | link - | Unset",
				"tenant=north traceparent= | - | parent process refunds | link - | Unset",
			})
		})
	}
}

func TestAStaleMessageHasItsOwnOutcome(t *testing.T) {
	s := newTracedService(t, sqliteFile(t))
	updates := []testspec.Product{{Update: 1, Version: 2}, {Update: 2, Version: 1}}
	ok(t, testspec.NewProductsProducer(s.cfg).SendProductBatch(t.Context(), updates))

	handle := func(context.Context, runtime.Tx, testspec.Product, runtime.Delivery) error { return nil }
	equal(t, s.consumeUntil(3, testspec.NewProductsConsumer(testspec.Products(handle))), []string{
		"process products | done | parent - | link send products | Unset",
		"process products | stale | parent - | link send products | Unset",
		"send products | - | parent - | link - | Unset",
	})
}

func TestASnoozeIsNoErrorAndAThrottleIsOne(t *testing.T) {
	s := newTracedService(t, sqliteFile(t))
	ok(t, testspec.NewOnceProducer(s.cfg).SendOrder(t.Context(), testspec.Order{ID: 1}))
	results := make(chan error, 3)
	results <- runtime.Snooze(0)
	results <- runtime.Throttle(0, nil)
	results <- nil
	handle := func(context.Context, runtime.Tx, testspec.Order, runtime.Delivery) error { return <-results }
	equal(t, s.consumeUntil(4, testspec.NewOnceConsumer(testspec.Transactional(handle))), []string{
		"process once | done | parent - | link send once | Unset",
		"process once | snoozed | parent - | link send once | Unset",
		"process once | throttled | parent - | link send once | Error",
		"send once | - | parent - | link - | Unset",
	})
}

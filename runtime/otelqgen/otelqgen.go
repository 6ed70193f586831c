// Package otelqgen reports sends and deliveries to OpenTelemetry, by version 1.45 of its
// conventions for messaging.
//
//	observer, err := otelqgen.New()
//	cfg := runtime.Config{Broker: db, Store: db, Observer: observer}
//	payments := shop.NewPaymentsProducer(cfg)
//
// A delivery's span links to that of its send, on every broker but Cloudflare Queues, which has no
// room for a trace's context beside the body.
package otelqgen

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/qgen-go/qgen/runtime/driver"
)

const scope = "github.com/qgen-go/qgen/runtime/otelqgen"

// What the conventions have no name for.
const (
	outcomeKey = attribute.Key("qgen.outcome")
	reasonKey  = attribute.Key("qgen.dead_letter.reason")
	keyKey     = attribute.Key("qgen.key")
	attemptKey = attribute.Key("qgen.attempt")
)

// An Option replaces one of OpenTelemetry's global defaults.
type Option func(*options)

type options struct {
	traces     trace.TracerProvider
	metrics    metric.MeterProvider
	propagator propagation.TextMapPropagator
}

// WithTracerProvider sets where spans go.
func WithTracerProvider(p trace.TracerProvider) Option { return func(o *options) { o.traces = p } }

// WithMeterProvider sets where metrics go.
func WithMeterProvider(p metric.MeterProvider) Option { return func(o *options) { o.metrics = p } }

// WithPropagator sets how a trace's context travels with a message. The default is W3C Trace
// Context, whatever the global propagator is: that one does nothing until it is set, and often
// carries baggage, which would be stored with each message.
func WithPropagator(p propagation.TextMapPropagator) Option {
	return func(o *options) { o.propagator = p }
}

type observer struct {
	tracer     trace.Tracer
	propagator propagation.TextMapPropagator
	instruments
}

// New returns the Observer for a runtime.Config.
func New(opts ...Option) (driver.Observer, error) {
	o := options{otel.GetTracerProvider(), otel.GetMeterProvider(), propagation.TraceContext{}}
	for _, opt := range opts {
		opt(&o)
	}
	instruments, err := newInstruments(o.metrics.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL)))
	if err != nil {
		return nil, fmt.Errorf("otelqgen: %w", err)
	}
	return &observer{o.traces.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)), o.propagator, instruments}, nil
}

// describe returns the attributes that an operation's span and metrics share.
func describe(operation attribute.KeyValue, q driver.Queue) []attribute.KeyValue {
	return []attribute.KeyValue{
		semconv.MessagingSystemNameKey.String("qgen"), semconv.MessagingDestinationName(q.Name),
		operation, semconv.MessagingOperationName(operation.Value.AsString()),
	}
}

func (o *observer) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) (context.Context, func(error)) {
	ctx, end, committed := o.SendInTx(ctx, q, batch)
	return ctx, func(err error) {
		end(err)
		if err == nil {
			committed()
		}
	}
}

// SendInTx implements [driver.TxObserver]. A send that succeeds is counted only when it is committed.
func (o *observer) SendInTx(ctx context.Context, q driver.Queue, batch []driver.Outgoing,
) (_ context.Context, end func(error), committed func()) {
	start, attrs := time.Now(), describe(semconv.MessagingOperationTypeSend, q)
	size := semconv.MessagingBatchMessageCount(len(batch))
	if len(batch) == 1 {
		size = semconv.MessagingMessageBodySize(len(batch[0].Body))
	}
	ctx, span := o.tracer.Start(ctx, "send "+q.Name, trace.WithSpanKind(trace.SpanKindProducer), trace.WithAttributes(append(attrs, size)...))
	header := carrier{}
	o.propagator.Inject(ctx, header)
	for i := range batch {
		batch[i].Header = header
	}
	end = func(err error) {
		set := metric.WithAttributes(append(attrs, fail(span, err)...)...)
		if err != nil { // The conventions count a failed send too, with its error.type.
			o.sent.Add(ctx, int64(len(batch)), set)
		}
		o.sendTime.Record(ctx, time.Since(start).Seconds(), set)
		span.End()
	}
	return ctx, end, func() { o.sent.Add(ctx, int64(len(batch)), metric.WithAttributes(attrs...)) }
}

func (o *observer) Deliver(ctx context.Context, q driver.Queue, msg *driver.Message) (context.Context, func(driver.Result)) {
	attrs := describe(semconv.MessagingOperationTypeProcess, q)
	// The span is a new root: a retry may come days after the send, and Run's own span never ends.
	opts := []trace.SpanStartOption{
		trace.WithNewRoot(), trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(attrs...),
		trace.WithAttributes(semconv.MessagingMessageID(msg.ID), semconv.MessagingMessageBodySize(len(msg.Body)), attemptKey.Int(msg.Attempt)),
	}
	ctx = o.propagator.Extract(trace.ContextWithSpanContext(ctx, trace.SpanContext{}), carrier(msg.Header))
	if sender := trace.SpanContextFromContext(ctx); sender.IsValid() {
		opts = append(opts, trace.WithLinks(trace.Link{SpanContext: sender}))
	}
	ctx, span := o.tracer.Start(ctx, "process "+q.Name, opts...)
	lag := max(time.Since(msg.Timestamp), 0) // the two clocks may differ

	return ctx, func(r driver.Result) {
		// Later attempts would measure the back-off, and a message that is handed back comes again.
		if msg.Attempt == 1 && !msg.Dead && r.Outcome != driver.OutcomeHandedBack {
			o.lag.Record(ctx, lag.Seconds(), metric.WithAttributes(attrs...))
		}
		outcome := []attribute.KeyValue{outcomeKey.String(string(r.Outcome))}
		if r.Reason != "" {
			outcome = append(outcome, reasonKey.String(string(r.Reason)))
		}
		span.SetAttributes(append(outcome, keyKey.String(r.Key))...)
		set := metric.WithAttributes(append(append(attrs, outcome...), fail(span, r.Err)...)...)
		o.consumed.Add(ctx, 1, set)
		if r.Handled {
			o.handlerTime.Record(ctx, r.HandlerTime.Seconds(), set)
		}
		span.End()
	}
}

// fail marks a span as failed if err is not nil, and returns the attribute that says how.
func fail(span trace.Span, err error) []attribute.KeyValue {
	if err == nil {
		return nil
	}
	text := fmt.Sprintf("%.1000v", err) // survives an Error method that panics
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		err = inner // the type of a wrapper says nothing
	}
	kind := semconv.ErrorType(err)
	span.SetAttributes(kind)
	span.SetStatus(codes.Error, strings.ToValidUTF8(text, "\uFFFD"))
	return []attribute.KeyValue{kind}
}

// A carrier is a message's header, whose names are in lower case.
type carrier map[string]string

func (c carrier) Get(name string) string { return c[strings.ToLower(name)] }
func (c carrier) Set(name, value string) { c[strings.ToLower(name)] = value }
func (c carrier) Keys() []string         { return propagation.MapCarrier(c).Keys() }

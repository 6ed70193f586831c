package otelqgen

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/qgen-go/qgen/runtime/driver"
)

// These attributes are qgen's own, as the conventions have no names for them.
const (
	attrOutcome = attribute.Key("qgen.outcome")
	attrReason  = attribute.Key("qgen.dead_letter.reason")
	attrKey     = attribute.Key("qgen.key")
	attrAttempt = attribute.Key("qgen.attempt")
)

// An observer makes a span and records metrics for each send and each delivery.
type observer struct {
	tracer     trace.Tracer
	propagator propagation.TextMapPropagator
	metrics    instruments
}

var _ driver.TxObserver = (*observer)(nil)

// Send implements [driver.Observer]. A send outside a handler's transaction is committed as soon as it succeeds.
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
func (o *observer) SendInTx(
	ctx context.Context, q driver.Queue, batch []driver.Outgoing,
) (_ context.Context, end func(error), committed func()) {
	start := time.Now()
	attrs := commonAttributes(semconv.MessagingOperationTypeSend, q)
	size := semconv.MessagingBatchMessageCount(len(batch))
	if len(batch) == 1 {
		size = semconv.MessagingMessageBodySize(len(batch[0].Body))
	}
	ctx, span := o.tracer.Start(ctx, "send "+q.Name,
		trace.WithSpanKind(trace.SpanKindProducer),
		trace.WithAttributes(append(attrs, size)...))

	header := carrier{}
	o.propagator.Inject(ctx, header)
	for i := range batch {
		batch[i].Header = header
	}

	end = func(err error) {
		errorAttrs := recordError(span, err)
		withAttrs := metric.WithAttributes(append(attrs, errorAttrs...)...)
		if err != nil { // The conventions count a failed send too, with its error.type.
			o.metrics.sent.Add(ctx, int64(len(batch)), withAttrs)
		}
		o.metrics.sendTime.Record(ctx, time.Since(start).Seconds(), withAttrs)
		span.End()
	}
	committed = func() {
		o.metrics.sent.Add(ctx, int64(len(batch)), metric.WithAttributes(attrs...))
	}
	return ctx, end, committed
}

// Deliver implements [driver.Observer].
func (o *observer) Deliver(
	ctx context.Context, q driver.Queue, msg *driver.Message,
) (context.Context, func(driver.Result)) {
	attrs := commonAttributes(semconv.MessagingOperationTypeProcess, q)
	ctx, span := o.startDeliverySpan(ctx, q, msg, attrs)
	lag := max(time.Since(msg.Timestamp), 0) // The sender's clock may be ahead of this one.

	return ctx, func(r driver.Result) {
		// The lag of a later attempt would measure the back-off.
		if msg.Attempt == 1 && !msg.Dead && !comesAgainAsSameAttempt(r.Outcome) {
			o.metrics.lag.Record(ctx, lag.Seconds(), metric.WithAttributes(attrs...))
		}

		outcome := []attribute.KeyValue{attrOutcome.String(string(r.Outcome))}
		if r.Reason != "" {
			outcome = append(outcome, attrReason.String(string(r.Reason)))
		}
		span.SetAttributes(append(outcome, attrKey.String(r.Key))...)
		errorAttrs := recordError(span, r.Err)

		withAttrs := metric.WithAttributes(slices.Concat(attrs, outcome, errorAttrs)...)
		o.metrics.consumed.Add(ctx, 1, withAttrs)
		if r.Handled {
			o.metrics.handlerTime.Record(ctx, r.HandlerTime.Seconds(), withAttrs)
		}
		span.End()
	}
}

func comesAgainAsSameAttempt(outcome driver.Outcome) bool {
	return outcome == driver.OutcomeHandedBack || outcome == driver.OutcomeSnoozed || outcome == driver.OutcomeThrottled
}

// startDeliverySpan starts a new trace that links to the span of the message's send. The span has no parent, because
// a retry may come days after the send, and a span around runtime.Run never ends.
func (o *observer) startDeliverySpan(
	ctx context.Context, q driver.Queue, msg *driver.Message, attrs []attribute.KeyValue,
) (context.Context, trace.Span) {
	opts := []trace.SpanStartOption{
		trace.WithNewRoot(),
		trace.WithSpanKind(trace.SpanKindConsumer),
		trace.WithAttributes(attrs...),
		trace.WithAttributes(
			semconv.MessagingMessageID(msg.ID),
			semconv.MessagingMessageBodySize(len(msg.Body)),
			attrAttempt.Int(msg.Attempt)),
	}

	// The caller's own span is removed first, so that it cannot pass for the sender's.
	ctx = trace.ContextWithSpanContext(ctx, trace.SpanContext{})
	ctx = o.propagator.Extract(ctx, carrier(msg.Header))
	if sender := trace.SpanContextFromContext(ctx); sender.IsValid() {
		opts = append(opts, trace.WithLinks(trace.Link{SpanContext: sender}))
	}
	return o.tracer.Start(ctx, "process "+q.Name, opts...)
}

// commonAttributes returns the attributes that an operation's span and metrics share.
func commonAttributes(operation attribute.KeyValue, q driver.Queue) []attribute.KeyValue {
	return []attribute.KeyValue{
		semconv.MessagingSystemNameKey.String("qgen"),
		semconv.MessagingDestinationName(q.Name),
		operation,
		semconv.MessagingOperationName(operation.Value.AsString()),
	}
}

// recordError marks a span as failed, and returns the attribute error.type. It does nothing if err is nil.
func recordError(span trace.Span, err error) []attribute.KeyValue {
	if err == nil {
		return nil
	}
	text := fmt.Sprintf("%.1000v", err) // Package fmt recovers if the Error method panics.

	// The type of a wrapper says nothing, so the innermost error gives the type.
	innermost := err
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		innermost = inner
	}
	errorType := semconv.ErrorType(innermost)

	span.SetAttributes(errorType)
	span.SetStatus(codes.Error, strings.ToValidUTF8(text, "\uFFFD"))
	return []attribute.KeyValue{errorType}
}

// A carrier lets a propagator use a message's header, whose names are in lower case.
type carrier map[string]string

func (c carrier) Get(name string) string { return c[strings.ToLower(name)] }
func (c carrier) Set(name, value string) { c[strings.ToLower(name)] = value }
func (c carrier) Keys() []string         { return propagation.MapCarrier(c).Keys() }

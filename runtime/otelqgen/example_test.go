package otelqgen_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/qgen-go/qgen/golden/shop"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/otelqgen"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// charges handles the queue payments. Package shop is what qgen has generated from the spec.
type charges struct {
	handled func()
}

func (c charges) HandleChargeRequested(context.Context, runtime.Tx, shop.ChargeRequested, runtime.Delivery) error {
	c.handled()
	return nil
}

// A send gets a span, and so does each delivery, with a link to the send.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	// This example records the spans in memory. Without options, New uses OpenTelemetry's global providers.
	spans := tracetest.NewSpanRecorder()
	traces := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	observer, err := otelqgen.New(otelqgen.WithTracerProvider(traces))
	if err != nil {
		panic(err)
	}

	dir, err := os.MkdirTemp("", "shop")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	db, err := sqlite.Open(ctx, filepath.Join(dir, "shop.db"))
	if err != nil {
		panic(err)
	}
	defer func() { _ = db.Close() }()

	// The producer gets the Config, and not the broker, so that its sends are observed.
	cfg := runtime.Config{Broker: db, Store: db, Observer: observer}
	charge := shop.ChargeRequested{OrderID: 8812, Amount: 4200, Currency: shop.CurrencyEUR}
	if err := shop.NewPaymentsProducer(cfg).SendChargeRequested(ctx, charge); err != nil {
		panic(err)
	}

	// Run consumes until its context ends, which here is after the first message.
	if err := runtime.Run(ctx, cfg, shop.NewPaymentsConsumer(charges{handled: stop})); err != nil {
		panic(err)
	}

	for _, span := range spans.Ended() {
		fmt.Printf("%s, links: %d\n", span.Name(), len(span.Links()))
	}
	// Output:
	// send payments, links: 0
	// process payments, links: 1
}

package cloudflare_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/qgen-go/qgen/golden/shop"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/cloudflare"
	"github.com/qgen-go/qgen/runtime/cloudflare/internal/fake"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// charges handles the queue payments. Package shop is what qgen has generated from the spec.
type charges struct {
	handled func()
}

func (c charges) HandleChargeRequested(
	_ context.Context, _ runtime.Tx, msg shop.ChargeRequested, d runtime.Delivery,
) error {
	fmt.Println("charged", msg.Amount, "under the key", d.Key)
	c.handled()
	return nil
}

// Cloudflare Queues carries the messages, and an SQL database holds the claims and the dead letters.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	// This example runs on a fake of the API. A real program passes its account id and token, and no endpoint.
	server := httptest.NewServer(fake.New())
	defer server.Close()
	broker, err := cloudflare.Open(ctx, fake.Account, fake.Token, cloudflare.WithEndpoint(server.URL, nil))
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

	// Provision creates the queues payments and payments-dlq, each with a pull consumer.
	consumer := shop.NewPaymentsConsumer(charges{handled: stop})
	if err := broker.Provision(ctx, consumer); err != nil {
		panic(err)
	}

	charge := shop.ChargeRequested{OrderID: 8812, Amount: 4200, Currency: shop.CurrencyEUR}
	if err := shop.NewPaymentsProducer(broker).SendChargeRequested(ctx, charge); err != nil {
		panic(err)
	}

	// Run consumes until its context ends, which here is after the first message.
	if err := runtime.Run(ctx, runtime.Config{Broker: broker, Store: db}, consumer); err != nil {
		panic(err)
	}
	// Output: charged 4200 under the key payments:8812
}

package main

import (
	"testing"

	"github.com/qgen-go/qgen/runtime/queuetest"
)

// publish sets up fulfilment, and publishes the bodies in their order.
func publish(t *testing.T, bodies ...string) *queuetest.Queues {
	q := queuetest.New(t)
	q.DB.MustExec(schema)
	q.Consume(NewFulfilmentConsumer(Fulfilment{}))

	for _, body := range bodies {
		if err := NewOrdersPublisher(q).PublishRaw(t.Context(), []byte(body)); err != nil {
			t.Fatal(err)
		}
	}
	return q
}

func TestPaymentWaitsForItsOrder(t *testing.T) {
	q := publish(t,
		`{"type":"placed","order_id":1,"item":"lamp"}`,
		`{"type":"placed","order_id":2,"item":"lamp"}`,
		`{"type":"paid","order_id":2,"cents":4200}`,
		`{"type":"cancelled","order_id":1}`,
	)
	q.Drain()
	if n := q.Count(`SELECT COUNT(*) FROM shipments WHERE order_id = 2`); n != 1 {
		t.Errorf("order 2 has %d shipments, want 1", n)
	}
}

func TestCancellationDoesNotFreeWhatIsShipped(t *testing.T) {
	q := publish(t,
		`{"type":"placed","order_id":1,"item":"lamp"}`,
		`{"type":"paid","order_id":1,"cents":4200}`,
		`{"type":"cancelled","order_id":1}`,
	)
	q.Drain()
	if n := q.Count(`SELECT COUNT(*) FROM stock WHERE reserved_for = 1`); n != 1 {
		t.Errorf("order 1 has %d pieces, want 1", n)
	}
}

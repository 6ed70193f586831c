package shop

import (
	"testing"

	"github.com/qgen-go/qgen/runtime/queuetest"
)

// TestOrderEventsOrderCreated crashes HandleOrderCreated at each point of a delivery.
// It fails if the effect is ever lost or doubled. This file is yours: qgen never changes it.
func TestOrderEventsOrderCreated(t *testing.T) {
	queuetest.Crash(t, func(t *testing.T) (*queuetest.Queues, func() int) {
		q := queuetest.New(t)
		q.DB.MustExec(`CREATE TABLE events (order_id, topic)`)
		q.Consume(NewOrderEventsConsumer(new(OrderEvents)))

		body := `{"topic":"orders/create","payload":{"id":8812,"updated_at":"2026-01-31T09:30:00Z","financial_status":"pending","deliver_on":"2026-01-31","weight_kg":1.5,"line_items":[{"sku":"A","quantity":1,"price":"12.50"}],"attributes":{"key1":"example"},"raw":{}}}`
		if err := NewOrderEventsProducer(q).SendRaw(t.Context(), []byte(body)); err != nil {
			t.Fatal(err)
		}
		return q, func() int {
			return q.Count(`SELECT COUNT(*) FROM events`)
		}
	})
}

// TestOrderEventsOrderUpdated crashes HandleOrderUpdated at each point of a delivery.
// It fails if the effect is ever lost or doubled. This file is yours: qgen never changes it.
func TestOrderEventsOrderUpdated(t *testing.T) {
	queuetest.Crash(t, func(t *testing.T) (*queuetest.Queues, func() int) {
		q := queuetest.New(t)
		q.DB.MustExec(`CREATE TABLE events (order_id, topic)`)
		q.Consume(NewOrderEventsConsumer(new(OrderEvents)))

		body := `{"topic":"orders/updated","webhook_id":"example","payload":{"id":8812,"updated_at":"2026-01-31T09:30:00Z","financial_status":"pending","deliver_on":"2026-01-31","weight_kg":1.5,"line_items":[{"sku":"A","quantity":1,"price":"12.50"}],"attributes":{"key1":"example"},"raw":{}}}`
		if err := NewOrderEventsProducer(q).SendRaw(t.Context(), []byte(body)); err != nil {
			t.Fatal(err)
		}
		return q, func() int {
			return q.Count(`SELECT COUNT(*) FROM events`)
		}
	})
}

package shop

import (
	"testing"

	"github.com/qgen-go/qgen/runtime/queuetest"
)

// TestPaymentsChargeRequested crashes HandleChargeRequested at each point of a delivery.
// It fails if the effect is ever lost or doubled. This file is yours: qgen never changes it.
func TestPaymentsChargeRequested(t *testing.T) {
	queuetest.Crash(t, func(t *testing.T) (*queuetest.Queues, func() int) {
		q := queuetest.New(t)
		q.DB.MustExec(`CREATE TABLE charges (order_id, amount, currency)`)
		q.Consume(NewPaymentsConsumer(new(Payments)))

		body := `{"order_id":8812,"amount":1,"currency":"EUR","note":"example"}`
		if err := NewPaymentsProducer(q).SendRaw(t.Context(), []byte(body)); err != nil {
			t.Fatal(err)
		}
		return q, func() int {
			return q.Count(`SELECT COUNT(*) FROM charges`) + len(queuetest.Sent[CacheInvalidated](q, "cache"))
		}
	})
}

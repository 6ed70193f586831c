package shop

import (
	"sync/atomic"
	"testing"

	"github.com/qgen-go/qgen/runtime/queuetest"
)

// TestPayoutsPayoutRequested crashes HandlePayoutRequested at each point of a delivery.
// It fails if the effect is ever lost or doubled. This file is yours: qgen never changes it.
func TestPayoutsPayoutRequested(t *testing.T) {
	queuetest.Crash(t, func(t *testing.T) (*queuetest.Queues, func() int) {
		q := queuetest.New(t)
		var calls atomic.Int64
		pay := func(string) error {
			calls.Add(1)
			return nil
		}
		q.Consume(NewPayoutsConsumer(Payouts{Pay: pay}))

		body := `{"seller_id":"example","period":"2026-01-31"}`
		if err := NewPayoutsProducer(q).SendRaw(t.Context(), []byte(body)); err != nil {
			t.Fatal(err)
		}
		return q, func() int {
			return int(calls.Load())
		}
	})
}

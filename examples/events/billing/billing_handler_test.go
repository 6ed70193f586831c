package main

import (
	"testing"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/queuetest"
)

// publishPayment sets up billing as main does, and publishes a payment with the given options.
func publishPayment(t *testing.T, opts ...runtime.SendOption) *queuetest.Queues {
	q := queuetest.New(t)
	q.DB.MustExec(schema)
	q.Use(withTenant)
	q.Consume(NewBillingConsumer(Billing{}))

	err := NewOrdersPublisher(q).PublishOrderPaid(t.Context(), OrderPaid{OrderID: 1, Cents: 4200}, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return q
}

func TestOneReceiptWhateverCrashes(t *testing.T) {
	queuetest.Crash(t, func(t *testing.T) (*queuetest.Queues, func() int) {
		q := publishPayment(t, runtime.Header("tenant", "north"))
		return q, func() int { return q.Count(`SELECT COUNT(*) FROM receipts WHERE tenant = 'north'`) }
	})
}

func TestPaymentWithoutTenantIsRejected(t *testing.T) {
	if got := publishPayment(t).Deliver().String(); got != "dead letter (permanent)" {
		t.Error(got)
	}
}

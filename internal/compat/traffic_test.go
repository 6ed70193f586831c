package compat_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// traffic keeps a service's queue busy with new orders. Every tenth order fails its first attempt.
type traffic struct {
	service service
	first   int64        // the first order
	next    atomic.Int64 // the next order to send
	stop    func() (sent []int)
}

// startTraffic starts a producer of each build. All of them send every order, starting with first.
func (s service) startTraffic(first int, builds ...build) *traffic {
	s.t.Helper()
	var producers []process
	for _, b := range builds {
		producers = append(producers, s.start(b, "send"))
	}
	tr := &traffic{service: s, first: int64(first)}
	tr.next.Store(int64(first))

	var sent []int
	var sending sync.WaitGroup
	done := make(chan struct{})
	sending.Go(func() { sent = tr.sendUntil(done, producers) })

	tr.stop = sync.OnceValue(func() []int {
		close(done)
		sending.Wait()
		for _, p := range producers {
			p.stop()
		}
		return sent
	})
	s.t.Cleanup(func() { tr.stop() })
	return tr
}

// sendUntil gives the producers a new order every 20 ms until done is closed, and returns the orders.
func (tr *traffic) sendUntil(done <-chan struct{}, producers []process) (sent []int) {
	for {
		select {
		case <-done:
			return sent
		case <-time.After(20 * time.Millisecond):
		}
		if tr.isAhead() {
			continue
		}

		c := order(int(tr.next.Add(1) - 1))
		c.Flaky = c.OrderID%10 == 0
		sent = append(sent, c.OrderID)
		for _, p := range producers {
			_ = p.input.Encode(c) // If the producer has died, its stop reports that.
		}
	}
}

// isAhead reports whether the consumers have done none of the last 30 orders. Traffic then pauses, so that a slow
// machine builds no backlog.
func (tr *traffic) isAhead() bool {
	const query = `SELECT COUNT(*) FROM effects WHERE kind = 'receipt' AND order_id >= %d`
	var recent int
	since := tr.next.Load() - 30
	err := tr.service.db.pool.QueryRow(fmt.Sprintf(query, since)).Scan(&recent)
	return err != nil || since > tr.first && recent == 0
}

// awaitMore waits until the next n orders have been sent and charged.
func (tr *traffic) awaitMore(n int) {
	tr.service.t.Helper()
	orders := make([]int, n)
	first := int(tr.next.Load())
	for i := range orders {
		orders[i] = first + i
	}
	tr.service.awaitCharged(orders...)
}

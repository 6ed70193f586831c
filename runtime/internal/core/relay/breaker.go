package relay

import (
	"context"
	"errors"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

const (
	// sendTimeout is how long the broker has to confirm one batch.
	sendTimeout = 30 * time.Second
	// slowFailure is the time after which a send that fails opens the breaker for its queue.
	slowFailure = time.Second
)

// A Breaker is a circuit breaker for each queue of a broker. After a send to a queue has been slow to fail,
// further sends to that queue fail at once for a while. One queue that times out then does not hold up the
// others, although the relay sends one batch at a time. It is not safe for concurrent use.
type Breaker struct {
	broker driver.Sender
	open   map[string]openCircuit // by queue
}

type openCircuit struct {
	until time.Time
	cause error
}

// NewBreaker returns a breaker that lets every send through to broker, until one is slow to fail.
func NewBreaker(broker driver.Sender) *Breaker {
	return &Breaker{broker: broker, open: map[string]openCircuit{}}
}

// Send passes one batch to the broker, unless the breaker is open for its queue.
func (b *Breaker) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	start := time.Now()
	if circuit := b.open[q.Name]; start.Before(circuit.until) {
		return circuit.cause
	}

	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	err := b.broker.Send(ctx, q, batch)

	took := time.Since(start)
	if err != nil && took > slowFailure && !errors.Is(err, driver.ErrRejected) {
		pause := min(2*took, sendBackoff.Max)
		b.open[q.Name] = openCircuit{until: time.Now().Add(pause), cause: err}
	}
	return err
}

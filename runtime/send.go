package runtime

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/wire"
)

// A Sender is what a producer sends through: a broker, a [Config], a handler's [Tx], or [Config.Sender].
type Sender = driver.Sender

// ErrInvalid matches the error of a send or a Validate whose message breaks the spec.
// Trying again will not help.
var ErrInvalid = wire.ErrInvalid

// A SendOption changes how messages are sent.
type SendOption func(*sendOptions)

type sendOptions struct{ delay time.Duration }

// Delay keeps a message from its consumer for d, which is at most 24 hours.
// A delay that is not above zero is none.
func Delay(d time.Duration) SendOption { return func(o *sendOptions) { o.delay = max(d, 0) } }

// A BatchError is the error of a batch send. The first Sent messages were sent. The others were
// not confirmed, and are safe to send again: a copy that did arrive has the same key, unless that
// key is $id.
type BatchError struct {
	Sent, Total int
	Err         error
}

func (e *BatchError) Error() string {
	return fmt.Sprintf("%v (msgs[%d:%d] were not sent)", e.Err, e.Sent, e.Total)
}

func (e *BatchError) Unwrap() error { return e.Err }

// Send checks msg and sends it.
func Send[T any](ctx context.Context, s Sender, q *wire.Queue, m *wire.Message[T], msg T, opts []SendOption) error {
	body, err := m.Encode(q, msg)
	if err != nil {
		return fmt.Errorf("send to %s: %s: %w", q.Name, m.Name, err)
	}
	return SendRaw(ctx, s, q, body, opts)
}

// SendRaw sends body as it is.
func SendRaw(ctx context.Context, s Sender, q *wire.Queue, body []byte, opts []SendOption) error {
	err := q.CheckSize(body)
	if err == nil {
		_, err = send(ctx, s, q, []driver.Outgoing{{Body: body}}, opts)
	}
	if err != nil {
		return fmt.Errorf("send to %s: %w", q.Name, err)
	}
	return nil
}

// SendBatch checks all of msgs, and then sends them. Its error is a [*BatchError].
func SendBatch[T any](ctx context.Context, s Sender, q *wire.Queue, m *wire.Message[T], msgs []T, opts []SendOption) error {
	out := make([]driver.Outgoing, len(msgs))
	for i, msg := range msgs {
		var err error
		if out[i].Body, err = m.Encode(q, msg); err != nil {
			return &BatchError{0, len(msgs), fmt.Errorf("send to %s: msgs[%d]: %w", q.Name, i, err)}
		}
	}
	if sent, err := send(ctx, s, q, out, opts); err != nil {
		return &BatchError{sent, len(msgs), fmt.Errorf("send to %s: %w", q.Name, err)}
	}
	return nil
}

func send(ctx context.Context, s Sender, q *wire.Queue, out []driver.Outgoing, opts []SendOption) (sent int, err error) {
	var o sendOptions
	for _, opt := range opts {
		opt(&o)
	}
	s, observer := unwrap(ctx, s)
	switch {
	case s == nil:
		return 0, errors.New("the producer has no sender")
	case o.delay > driver.MaxDelay:
		return 0, fmt.Errorf("the delay is %v, and the limit is 24h", o.delay)
	case blocksItself(ctx, s):
		return 0, errors.New("the handler's own transaction holds the database's only write lock; make the producer from the handler's tx")
	}
	for i := range out {
		out[i].Delay = o.delay
	}
	var sentBy *delivery // if the send is in the transaction of a handler
	if _, isTx := s.(Tx); isTx {
		sentBy = deliveryOf(ctx)
	}
	if observer != nil && len(out) > 0 {
		var end func(error)
		ctx, end = observeSend(ctx, observer, sentBy, driverQueue(q), out)
		defer func() { end(err) }()
	}
	if sentBy != nil {
		if err := checkRelayed(sentBy.runner.cfg.Broker, driverQueue(q), out); err != nil {
			return 0, err
		}
	}
	return sendInBatches(ctx, s, driverQueue(q), out)
}

// observeSend tells the observer of a send, and if it can, of the commit that makes the send final.
func observeSend(ctx context.Context, o driver.Observer, sentBy *delivery, q driver.Queue, out []driver.Outgoing,
) (context.Context, func(error)) {
	txObserver, ok := o.(driver.TxObserver)
	if !ok || sentBy == nil {
		return o.Send(ctx, q, out)
	}
	ctx, end, committed := txObserver.SendInTx(ctx, q, out)
	return ctx, func(err error) {
		end(err)
		if err == nil {
			sentBy.afterCommit.add(committed)
		}
	}
}

// checkRelayed keeps out of the outbox what the broker is known never to accept.
func checkRelayed(broker driver.Broker, q driver.Queue, batch []driver.Outgoing) error {
	if checker, ok := broker.(driver.Checker); ok {
		return checker.Check(q, batch)
	}
	return nil
}

// unwrap returns what a send through s goes to, and who observes it.
func unwrap(ctx context.Context, s Sender) (Sender, driver.Observer) {
	switch s := s.(type) {
	case *Config:
		if s == nil {
			return nil, nil
		}
		return unwrap(ctx, *s)
	case Config:
		if s.Broker != nil { // without one, its own Send says so
			return s.Broker, s.Observer
		}
	case txSender:
		return s, s.cfg.Observer
	}
	if d := deliveryOf(ctx); d != nil {
		return s, d.runner.cfg.Observer
	}
	return s, nil
}

// sendInBatches splits out to fit the brokers' limits, and stops at the first error.
func sendInBatches(ctx context.Context, s Sender, q driver.Queue, out []driver.Outgoing) (sent int, err error) {
	for sent < len(out) {
		end, size := sent+1, len(out[sent].Body)
		for end < len(out) && end-sent < driver.MaxBatchCount && size+len(out[end].Body) <= driver.MaxBatchBytes {
			size += len(out[end].Body)
			end++
		}
		if err := s.Send(ctx, q, out[sent:end]); err != nil {
			return sent, err
		}
		sent = end
	}
	return sent, nil
}

// blocksItself reports whether ctx belongs to a handler whose open transaction s would wait for.
func blocksItself(ctx context.Context, s Sender) bool {
	d := deliveryOf(ctx)
	_, single := s.(driver.SingleWriter)
	return d != nil && single && d.inTx.Load() && same(s, d.store)
}

func driverQueue(q *wire.Queue) driver.Queue {
	return driver.Queue{Name: q.Name, Retention: q.Retention, KeyedByID: q.KeyedByID}
}

package runtime

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/batches"
	"github.com/qgen-go/qgen/runtime/internal/core/handler"
	"github.com/qgen-go/qgen/runtime/wire"
)

// ErrInvalid matches the error of a send or a Validate whose message breaks the spec.
// Trying again will not help.
var ErrInvalid = wire.ErrInvalid

// A SendOption changes how messages are sent.
type SendOption func(*sendOptions)

type sendOptions struct{ delay time.Duration }

// Delay keeps a message from its consumer for d, which is at most 24 hours.
// A delay that is not above zero is none.
func Delay(d time.Duration) SendOption {
	return func(o *sendOptions) { o.delay = max(d, 0) }
}

// A BatchError is the error of a batch send. The first Sent messages were sent. The others were
// not confirmed, and are safe to send again: a copy that did arrive has the same key, unless that
// key is $id.
type BatchError struct {
	Sent, Total int
	Err         error
}

// Error says why the send failed, and which messages were not sent.
func (e *BatchError) Error() string {
	return fmt.Sprintf("%v (msgs[%d:%d] were not sent)", e.Err, e.Sent, e.Total)
}

// Unwrap returns e.Err.
func (e *BatchError) Unwrap() error { return e.Err }

// Send checks msg and sends it. It is for generated code.
func Send[T any](ctx context.Context, s Sender, q *wire.Queue, m *wire.Message[T], msg T, opts []SendOption) error {
	body, err := m.Encode(q, msg)
	if err != nil {
		return fmt.Errorf("send to %s: %s: %w", q.Name, m.Name, err)
	}
	return SendRaw(ctx, s, q, body, opts)
}

// SendRaw sends body as it is. It is for generated code.
func SendRaw(ctx context.Context, s Sender, q *wire.Queue, body []byte, opts []SendOption) error {
	err := q.CheckSize(body)
	if err == nil {
		_, err = send(ctx, s, driverQueue(q), []driver.Outgoing{{Body: body}}, opts)
	}
	if err != nil {
		return fmt.Errorf("send to %s: %w", q.Name, err)
	}
	return nil
}

// SendBatch checks all of msgs, and then sends them. Its error is a [*BatchError]. It is for generated code.
func SendBatch[T any](
	ctx context.Context, s Sender, q *wire.Queue, m *wire.Message[T], msgs []T, opts []SendOption,
) error {
	outgoing := make([]driver.Outgoing, len(msgs))
	for i, msg := range msgs {
		body, err := m.Encode(q, msg)
		if err != nil {
			return &BatchError{Total: len(msgs), Err: fmt.Errorf("send to %s: msgs[%d]: %w", q.Name, i, err)}
		}
		outgoing[i].Body = body
	}
	if sent, err := send(ctx, s, driverQueue(q), outgoing, opts); err != nil {
		return &BatchError{Sent: sent, Total: len(msgs), Err: fmt.Errorf("send to %s: %w", q.Name, err)}
	}
	return nil
}

var errWaitsForOwnTransaction = errors.New(
	"the handler's own transaction holds the database's only write lock; make the producer from the handler's tx")

// send applies the options to msgs and sends them. It returns how many were confirmed.
func send(
	ctx context.Context, s Sender, q driver.Queue, msgs []driver.Outgoing, opts []SendOption,
) (sent int, err error) {
	var options sendOptions
	for _, apply := range opts {
		apply(&options)
	}
	caller := handler.FromContext(ctx) // nil outside a handler
	s, observer := resolveSender(s, caller)
	switch {
	case s == nil:
		return 0, errors.New("the producer has no sender")
	case options.delay > driver.MaxDelay:
		return 0, fmt.Errorf("the delay is %v, and the limit is 24h", options.delay)
	case waitsForOwnTransaction(s, caller):
		return 0, errWaitsForOwnTransaction
	}
	for i := range msgs {
		msgs[i].Delay = options.delay
	}

	var txOwner *handler.Call // the handler in whose transaction the messages are sent, if any
	if _, isTx := s.(Tx); isTx {
		txOwner = caller
	}
	if observer != nil && len(msgs) > 0 {
		var end func(error)
		ctx, end = observeSend(ctx, observer, txOwner, q, msgs)
		defer func() { end(err) }()
	}
	if txOwner != nil {
		if err := checkWithBroker(txOwner.Broker(), q, msgs); err != nil {
			return 0, err
		}
	}
	return batches.Send(ctx, s, q, msgs)
}

// resolveSender returns the sender that does the work for s, and the observer of the send, which may be nil.
// The observer is that of the Config that s belongs to, or else that of the handler that makes the send.
func resolveSender(s Sender, caller *handler.Call) (Sender, driver.Observer) {
	switch s := s.(type) {
	case *Config:
		if s == nil {
			return nil, nil
		}
		return resolveSender(*s, caller)
	case Config:
		if s.Broker != nil { // Without a Broker, Config.Send returns the error that says so.
			return s.Broker, s.Observer
		}
	case txSender:
		return s, s.cfg.Observer
	}
	if caller != nil {
		return s, caller.Observer()
	}
	return s, nil
}

// waitsForOwnTransaction reports whether a send through s would deadlock: s is a database with one writer at a
// time, such as SQLite, and the handler that makes the send has a transaction open there.
func waitsForOwnTransaction(s Sender, caller *handler.Call) bool {
	_, singleWriter := s.(driver.SingleWriter)
	return singleWriter && caller != nil && same(s, caller.OpenTransactionStore())
}

// observeSend tells the observer that a send begins, and returns the function to call with its result.
// A send in the transaction of txOwner is final only with that commit, which a [driver.TxObserver] hears of too.
func observeSend(
	ctx context.Context, observer driver.Observer, txOwner *handler.Call, q driver.Queue, msgs []driver.Outgoing,
) (context.Context, func(error)) {
	txObserver, ok := observer.(driver.TxObserver)
	if !ok || txOwner == nil {
		return observer.Send(ctx, q, msgs)
	}
	ctx, end, committed := txObserver.SendInTx(ctx, q, msgs)
	return ctx, func(err error) {
		end(err)
		if err == nil {
			txOwner.AfterCommit(committed)
		}
	}
}

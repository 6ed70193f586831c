package runtime

import (
	"context"
	"fmt"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/wire"
)

// ErrInvalid matches the error of a send or a Validate whose message breaks the spec.
// Trying again will not help.
var ErrInvalid = wire.ErrInvalid

// A SendOption changes how messages are sent.
type SendOption func(*sendOptions)

type sendOptions struct {
	due     due
	headers *[]header // It is a pointer, because a released type must stay comparable.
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
	return sendBody(ctx, s, q, m.ReadKey, body, opts)
}

// SendRaw sends body as it is. It is for generated code.
func SendRaw(ctx context.Context, s Sender, q *wire.Queue, body []byte, opts []SendOption) error {
	return sendBody(ctx, s, q, (*wire.Queue).ReadKey, body, opts)
}

// A keyReader returns the key of a body for q, or "" if that is $id.
type keyReader func(q *wire.Queue, body []byte) (string, error)

func sendBody(ctx context.Context, s Sender, q *wire.Queue, readKey keyReader, body []byte, opts []SendOption) error {
	msg, err := newOutgoing(q, body)
	if err == nil {
		_, err = send(ctx, s, q, readKey, []driver.Outgoing{msg}, opts)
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
		if err == nil {
			outgoing[i], err = newOutgoing(q, body)
		}
		if err != nil {
			return &BatchError{Total: len(msgs), Err: fmt.Errorf("send to %s: msgs[%d]: %w", q.Name, i, err)}
		}
	}
	if sent, err := send(ctx, s, q, m.ReadKey, outgoing, opts); err != nil {
		return &BatchError{Sent: sent, Total: len(msgs), Err: fmt.Errorf("send to %s: %w", q.Name, err)}
	}
	return nil
}

// newOutgoing returns body as a message for q.
func newOutgoing(q *wire.Queue, body []byte) (driver.Outgoing, error) {
	if q.Order == nil {
		return driver.Outgoing{Body: body}, q.CheckSize(body)
	}
	orderKey, err := q.OrderKey(body)
	return driver.Outgoing{Body: body, OrderKey: orderKey}, err
}

// send sends msgs to q, and returns how many were confirmed.
func send(
	ctx context.Context, s Sender, q *wire.Queue, readKey keyReader, msgs []driver.Outgoing, opts []SendOption,
) (int, error) {
	request := sendRequest{readKey: readKey}
	request.add(q, msgs)
	return request.send(ctx, s, opts)
}

package runtime

import (
	"context"

	"github.com/qgen-go/qgen/runtime/internal/core/handler"
	"github.com/qgen-go/qgen/runtime/wire"
)

// A Handler ties one message of the spec to the code that handles it.
type Handler struct {
	message  string
	external bool
	decode   func(q *wire.Queue, raw []byte, parsed wire.Body, id string) (handler.Job, error)
}

// Transactional returns a handler whose effect commits together with its claim.
func Transactional[T any](m *wire.Message[T], handle func(context.Context, Tx, T, Delivery) error) Handler {
	return newHandler(m, false, handle)
}

// TransactionalBatch returns a handler that gets many messages in one call. Its effects commit together with their
// claims. The delivery at each index belongs to the message at that index.
func TransactionalBatch[T any](m *wire.Message[T], handle func(context.Context, Tx, []T, []Delivery) error) Handler {
	return newHandler(m, false, func(ctx context.Context, tx Tx, msg T, d Delivery) error {
		return handle(ctx, tx, []T{msg}, []Delivery{d})
	})
}

// External returns a handler whose effect is in another system.
func External[T any](m *wire.Message[T], handle func(context.Context, T, Delivery) error) Handler {
	return newHandler(m, true, func(ctx context.Context, _ Tx, msg T, d Delivery) error {
		return handle(ctx, msg, d)
	})
}

// newHandler hides the message's type T, so that the rest of the runtime needs no type parameters.
func newHandler[T any](m *wire.Message[T], external bool, handle func(context.Context, Tx, T, Delivery) error) Handler {
	decode := func(q *wire.Queue, raw []byte, parsed wire.Body, id string) (handler.Job, error) {
		msg, identity, err := m.Decode(parsed, id)
		job := handler.Job{
			Queue:       q.Name,
			Name:        m.Name,
			Key:         identity.Key,
			Fingerprint: identity.Fingerprint,
			External:    external,
			Entity:      identity.Entity,
			Version:     identity.Version,
			Conflict: func(stored string) error {
				return m.CheckConflict(q, raw, identity.Fingerprint, stored)
			},
			Handle: func(ctx context.Context, tx Tx, info handler.Info) error {
				return handle(ctx, tx, msg, newDelivery(info))
			},
		}
		// Return the job even with an error: a dead letter keeps the key, if there is one, and the kind of effect.
		return job, err
	}
	return Handler{message: m.Name, external: external, decode: decode}
}

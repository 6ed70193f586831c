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
	batch    bool
	decode   func(q *wire.Queue, raw []byte, parsed wire.Body, id string) (handler.Job, error)
}

// Transactional returns a handler whose effect commits together with its claim.
func Transactional[T any](m *wire.Message[T], handle func(context.Context, Tx, T, Delivery) error) Handler {
	return newHandler(m, false, handle, nil)
}

// TransactionalBatch returns a handler that gets many messages in one call. Its effects commit together with their
// claims. The delivery at each index belongs to the message at that index.
func TransactionalBatch[T any](m *wire.Message[T], handle func(context.Context, Tx, []T, []Delivery) error) Handler {
	handleOne := func(ctx context.Context, tx Tx, msg T, d Delivery) error {
		return handle(ctx, tx, []T{msg}, []Delivery{d})
	}
	handleMany := func(ctx context.Context, tx Tx, jobs []*handler.Job, infos []handler.Info) error {
		msgs := make([]T, len(jobs))
		for i, job := range jobs {
			msgs[i] = *job.Message.(*T)
		}
		return handle(ctx, tx, msgs, newDeliveries(infos))
	}
	return newHandler(m, false, handleOne, handleMany)
}

// External returns a handler whose effect is in another system.
func External[T any](m *wire.Message[T], handle func(context.Context, T, Delivery) error) Handler {
	return newHandler(m, true, func(ctx context.Context, _ Tx, msg T, d Delivery) error {
		return handle(ctx, msg, d)
	}, nil)
}

// newHandler hides the message's type T, so that the rest of the runtime needs no type parameters.
// Only a batch handler has handleMany.
func newHandler[T any](
	m *wire.Message[T], external bool,
	handle func(context.Context, Tx, T, Delivery) error, handleMany handler.BatchFunc,
) Handler {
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
			Batch:   handleMany,
			Message: &msg,
		}
		// Return the job even with an error: a dead letter keeps the key, if there is one, and the kind of effect.
		return job, err
	}
	return Handler{message: m.Name, external: external, batch: handleMany != nil, decode: decode}
}

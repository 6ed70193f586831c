package runtime

import (
	"context"
	"errors"
	"fmt"

	"github.com/qgen-go/qgen/runtime/internal/core/handler"
	"github.com/qgen-go/qgen/runtime/wire"
)

// Cancel removes the copies of msg's key that were sent with a delay, and have never been fetched or relayed. It
// reports whether there was one, and then those copies never run. It reads only the fields of the key. It is for
// generated code.
func Cancel[T any](ctx context.Context, s Sender, q *wire.Queue, m *wire.Message[T], msg T) (removed bool, err error) {
	key, err := m.CancelKey(q, msg)
	if err != nil {
		return false, fmt.Errorf("cancel on %s: %s: %w", q.Name, m.Name, err)
	}
	removed, err = cancelKey(ctx, s, q, key)
	if err != nil {
		return false, fmt.Errorf("cancel on %s: %w", q.Name, err)
	}
	return removed, nil
}

func cancelKey(ctx context.Context, s Sender, q *wire.Queue, key string) (bool, error) {
	switch {
	case !q.Cancellable:
		return false, errors.New("the queue is not cancellable; set cancellable: true in the spec")
	case key == "":
		return false, errors.New("the message has the key $id, which its sender does not know; key it by its fields")
	}
	throughStore := func(Config) bool { return true }
	to, err := resolveSender(s, handler.FromContext(ctx), throughStore)
	if err != nil {
		return false, err
	}
	if to.canceller == nil {
		return false, to.cannotCancel()
	}
	return to.canceller.Cancel(ctx, driverQueue(q), key)
}

// cannotCancel returns the error for a destination without a canceller.
func (to destination) cannotCancel() error {
	if to.isStore {
		return errors.New("the queue is cancellable, and this store cannot take a message back; " + upgradeStore)
	}
	return errors.New("the queue is cancellable, and a broker cannot take a message back; " + sendThroughStore)
}

package relay

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

// UndeliverableQueues finds the queues whose dead letters the relay has to fire alerts for. The consumer of
// such a queue may have another store, and would never see them. Its methods are safe for concurrent use.
type UndeliverableQueues struct {
	Store driver.Outbox
	Scope string

	mu    sync.Mutex
	added map[string]bool
}

// Add notes that this process has stored an undeliverable message of a queue.
func (u *UndeliverableQueues) Add(queue string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.added == nil {
		u.added = map[string]bool{}
	}
	u.added[queue] = true
}

// List returns the queues that may have an undeliverable message whose alert is due. It asks the store if the
// store can tell, which also finds what a crashed process has left. Otherwise it returns those passed to Add.
func (u *UndeliverableQueues) List(ctx context.Context) ([]string, error) {
	if store, ok := u.Store.(driver.SharedOutbox); ok {
		queues, err := store.QueuesToAlert(ctx, u.Scope, protocol.ReasonUndeliverable)
		if !errors.Is(err, errors.ErrUnsupported) {
			return queues, err
		}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Collect(maps.Keys(u.added)), nil
}

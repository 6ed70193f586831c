//go:build js && wasm

package worker

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// Each batch begins with a look at the pauses. That call also looks at the outbox, so that a batch which sends
// nothing needs no further call to find out that there is nothing to relay.

// outbox is what the present batch has seen of the outbox.
var outbox outboxState

type outboxState struct {
	looked     atomic.Bool
	needsRelay atomic.Bool // whether a look has found a message due, or a statement may have added one
}

func (o *outboxState) forget() {
	o.looked.Store(false)
	o.needsRelay.Store(false)
}

func (o *outboxState) noteLook(isDue bool) {
	if isDue {
		o.needsRelay.Store(true)
	}
	o.looked.Store(true)
}

func (o *outboxState) noteWrites(statements []statement) {
	if slices.ContainsFunc(statements, func(s statement) bool { return s.sends }) {
		o.needsRelay.Store(true)
	}
}

func (o *outboxState) isKnownEmpty() bool { return o.looked.Load() && !o.needsRelay.Load() }

// Pauses implements [driver.PauseKeeper]. It is for the runtime.
func (db DB) Pauses(ctx context.Context, scope string) (driver.Pauses, error) {
	tables, _ := sqlstore.TablesOf(db.store)
	pauses, outboxIsDue, err := tables.Pauses.PausesAndOutbox(ctx, scope)
	if err == nil {
		outbox.noteLook(outboxIsDue)
	}
	return pauses, err
}

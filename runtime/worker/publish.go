//go:build js && wasm

package worker

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
)

// A publish through a store waits in its outbox, and a Worker has no relay in the background. So a request that
// has published relays the outbox itself. Its messages would otherwise wait for the next scheduled event.

const (
	// requestRelayTime is how long the answer to a request may wait for the relay.
	requestRelayTime = 5 * time.Second
	// requestRelayGrace is how much longer a send that has started by then may take.
	requestRelayGrace = time.Second
)

// published says that something has been published to an outbox since the last request began.
var published atomic.Bool

// SendAllIn implements [driver.AtomicOutbox]. It is for the runtime.
func (db DB) SendAllIn(ctx context.Context, tx any, r driver.Route, batches []driver.Batch) error {
	published.Store(true)
	return db.store.SendAllIn(ctx, tx, r, batches)
}

// relayPublished relays the outbox if the present request has published to it. A failure is only logged: the
// messages are stored, so the request has succeeded, and the schedule will relay them.
func (app App) relayPublished(ctx context.Context) {
	if !published.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, requestRelayTime)
	defer cancel()
	cfg := app.Config
	cfg.ShutdownGrace = requestRelayGrace
	if err := runtime.Maintain(ctx, cfg); err != nil {
		logger := cmp.Or(cfg.Logger, slog.Default())
		logger.WarnContext(ctx, "cannot relay after a request; the schedule will", "error", errtext.Of(err))
	}
}

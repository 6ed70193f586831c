package runtime

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A hand holds the messages that are fetched and not yet settled. It keeps their leases alive, and
// passes their settlements to the broker in batches.
type hand struct {
	*loop
	sub         driver.Subscription
	settlements chan driver.Settlement
	stopped     sync.WaitGroup

	mu   sync.Mutex
	held map[*driver.Message]struct{}
}

func (l *loop) newHand(sub driver.Subscription) *hand {
	h := &hand{
		loop: l, sub: sub,
		settlements: make(chan driver.Settlement, driver.MaxBatchCount),
		held:        map[*driver.Message]struct{}{},
	}
	ctx, settled := context.WithCancel(l.final)
	h.stopped.Go(func() { h.extendUntil(ctx) })
	h.stopped.Go(func() {
		h.settleAll()
		settled()
	})
	return h
}

func (h *hand) take(msgs []*driver.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, msg := range msgs {
		h.held[msg] = struct{}{}
	}
}

func (h *hand) settle(s driver.Settlement) { h.settlements <- s }

// close returns when every settlement has reached the broker, or has been given up on.
func (h *hand) close() {
	close(h.settlements)
	h.stopped.Wait()
}

// settleAll never waits to fill a batch: a batch is what came in during the one before.
func (h *hand) settleAll() {
	for first := range h.settlements {
		batch := []driver.Settlement{first}
		for len(h.settlements) > 0 && len(batch) < driver.MaxBatchCount {
			batch = append(batch, <-h.settlements)
		}
		// They leave the hand first, as on some brokers an extension would undo a retry's delay.
		h.mu.Lock()
		for _, s := range batch {
			delete(h.held, s.Message)
		}
		h.mu.Unlock()
		if !h.persist(h.final, "settle messages", func() error { return h.sub.Settle(h.final, batch) }) {
			h.Logger.WarnContext(h.final, "left messages unsettled at shutdown; they will be delivered again", "count", len(batch))
		}
	}
}

func (h *hand) extendUntil(ctx context.Context) {
	for pause := h.Lease / 3; sleep(ctx, pause); {
		h.mu.Lock()
		msgs := slices.Collect(maps.Keys(h.held))
		h.mu.Unlock()
		pause = h.Lease / 3
		for batch := range slices.Chunk(msgs, driver.MaxBatchCount) {
			try, cancel := context.WithTimeout(ctx, h.Lease/2)
			err := h.sub.Extend(try, batch)
			cancel()
			if err != nil && ctx.Err() == nil {
				h.Logger.WarnContext(ctx, "cannot extend the leases of messages", "error", errorText(err))
				pause = h.Lease / 10
			}
		}
	}
}

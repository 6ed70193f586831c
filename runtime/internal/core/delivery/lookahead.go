package delivery

import (
	"context"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/handler"
	"github.com/qgen-go/qgen/runtime/internal/core/pause"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

// LookAhead reads the claims of a pushed batch with one call, if the processor has a Combiner. No delivery may be
// in progress.
func (p *Processor) LookAhead(permit *pause.Permit, batch []*driver.Message) {
	p.lookahead = nil
	// Under a limit, each delivery looks its key up anyway, and may wait for long after that.
	if p.Combiner == nil || p.Limiter.IsSet() || p.MakesGroups() || permit.Ended() {
		return
	}
	var bids []driver.Bid
	for _, msg := range batch {
		if job, err := p.Decode(msg.Body, msg.ID); err == nil && !job.External {
			bids = append(bids, driver.Bid{Scope: p.Route.Scope, Queue: p.Queue.Name, Key: job.Key, Entity: job.Entity})
		}
	}
	if len(bids) < 2 {
		return
	}
	// After an error, each delivery makes its own lookup, which waits out an outage or reports the error.
	if lookahead, err := p.Combiner.LookAhead(permit.Context(), bids); err == nil {
		p.lookahead = lookahead
	}
}

// completeFunc returns what takes the place of the store's Complete for this delivery, or nil. It frees the worker
// while the commit waits, so that the rest of the batch can run and join that commit.
func (d *Delivery) completeFunc() handler.CompleteFunc {
	lookahead := d.processor.lookahead
	// A message that a crash has affected keeps its worker, so that a further crash reaches as few others as it can.
	if lookahead == nil || d.job.External || d.history.Mode() != protocol.RunNormal {
		return nil
	}
	return func(ctx context.Context, b driver.Bid, r driver.Route, work func(driver.Tx) error) (bool, error) {
		return lookahead.Complete(ctx, b, r, work, d.releaseWorker)
	}
}

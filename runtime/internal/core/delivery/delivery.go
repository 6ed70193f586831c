package delivery

import (
	"context"
	"log/slog"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/attemptlog"
	"github.com/qgen-go/qgen/runtime/internal/core/handler"
	"github.com/qgen-go/qgen/runtime/internal/core/pause"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

// A Delivery is the state of one message from its arrival to its settlement. One goroutine uses it at a time.
type Delivery struct {
	processor *Processor
	ctx       context.Context // the parent of the handler's context; it has the values of the observer
	permit    *pause.Permit   // under which the handler may start
	msg       *driver.Message
	recorder  attemptlog.Recorder

	// These are set by prepare.
	history protocol.History
	job     handler.Job
	bid     driver.Bid

	// What the delivery holds.
	hasWorker  bool
	hasKeyLock bool

	// What the observer is told.
	result driver.Result
	onEnd  func(driver.Result) // nil without an observer
}

func (p *Processor) newDelivery(permit *pause.Permit, msg *driver.Message) *Delivery {
	d := &Delivery{
		processor: p,
		ctx:       p.Phases.Abort,
		permit:    permit,
		msg:       msg,
		recorder:  attemptlog.Recorder{Log: p.Attempts, Message: msg},
	}
	if p.Observer != nil {
		d.ctx, d.onEnd = p.Observer.Deliver(d.ctx, p.Queue, msg)
	}
	return d
}

// facts returns what package protocol needs to know about the delivery.
func (d *Delivery) facts() protocol.Delivery {
	return protocol.Delivery{
		Message:       d.msg,
		History:       d.history,
		HasAttemptLog: d.processor.Attempts.IsSupported(),
		HasInbox:      d.processor.Snoozer != nil,
	}
}

func (d *Delivery) releaseWorker() {
	if d.hasWorker {
		d.hasWorker = false
		d.processor.Workers.Release()
	}
}

func (d *Delivery) releaseKeyLock() {
	if d.hasKeyLock {
		d.hasKeyLock = false
		d.processor.KeyLocks.Unlock(d.job.Key)
	}
}

// waitWithoutWorker calls wait, and lets other deliveries use the worker meanwhile. It reports false if the
// message should be handed back: at a pause or a shutdown, or if too many deliveries are waiting already.
func (d *Delivery) waitWithoutWorker(wait func(context.Context) bool) bool {
	workers, ctx := d.processor.Workers, d.permit.Context()
	tooMany := workers.BeginWait()
	defer workers.EndWait()
	if tooMany && protocol.HandBackIsFree(d.facts()) {
		return false
	}

	d.releaseWorker()
	d.hasWorker = wait(ctx) && workers.Acquire(ctx)
	return d.hasWorker
}

// log passes the delivery's context, so that a log handler can add the id of its trace.
func (d *Delivery) log(level slog.Level, event string, args ...any) {
	if logger := d.processor.Logger; logger.Enabled(d.ctx, level) {
		logger.Log(d.ctx, level, event, append(d.logAttrs(), args...)...)
	}
}

func (d *Delivery) logAttrs() []any {
	return []any{"key", d.job.Key, "id", d.msg.ID, "attempt", d.history.Attempt()}
}

package runtime

import (
	"context"
	"errors"

	"github.com/qgen-go/qgen/runtime/driver"
)

// run bids for the key and runs the handler. The delivery has not ended if the bid has lost.
func (d *delivery) run() (settlement driver.Settlement, ended bool) {
	ctx, cancel := context.WithCancelCause(d.ctx)
	defer cancel(nil)
	leaveIsolation, freeSlot, err := d.admit(cancel)
	if err != nil {
		return d.notAdmitted(err), true
	}
	defer leaveIsolation()

	switch {
	case d.record.start(d.phases.stop, d.history) != nil:
		settlement, ended = d.postpone(), true
	case d.job.external:
		settlement, ended = d.runExternal(ctx, cancel)
	default:
		settlement, ended = d.runTransactional(ctx)
	}
	d.record.end(d.phases.final, ended && isAck(settlement))

	if d.abandoned != nil {
		d.onRelease(freeSlot)
	} else {
		freeSlot()
	}
	return settlement, ended
}

var errCannotWait = errors.New("the delivery cannot wait until its handler may start")

// admit waits until the limits and the isolation let the handler start. It comes before the claim,
// so that a process that dies while it waits leaves no doubt.
func (d *delivery) admit(lostSlot context.CancelCauseFunc) (leaveIsolation, freeSlot func(), _ error) {
	isolation, mode := d.runner.isolation, d.history.mode()
	for {
		if !d.awaitIsolation(mode) {
			return nil, nil, errCannotWait
		}
		freeSlot, err := d.runner.limiter.admit(d.bid.Token, lostSlot)
		if err != nil {
			return nil, nil, err
		}
		if leave, ok := isolation.tryEnter(d.phases.stop, mode, d.markNotAlone); ok {
			return leave, freeSlot, nil
		}
		freeSlot() // nothing is held during a wait for the isolation
	}
}

func (d *delivery) markNotAlone() { d.record.markNotAlone(d.phases.final) }

func (d *delivery) awaitIsolation(mode runMode) bool {
	isolation := d.runner.isolation
	wait := func(ctx context.Context) bool { return isolation.waitUntilOpen(ctx, mode) }
	switch {
	case isolation.isOpen(mode):
		return true
	case mode == runPlain: // This wait is short, and a free worker would only fetch more that must wait.
		return wait(d.phases.stop)
	}
	return d.waitAside(wait)
}

func (d *delivery) notAdmitted(err error) driver.Settlement {
	if late, ok := errors.AsType[turnTooLate](err); ok {
		return d.handBack(late.wait)
	}
	if errors.Is(err, errCannotWait) {
		return d.handBackToWait(isolationTime)
	}
	return d.postpone()
}

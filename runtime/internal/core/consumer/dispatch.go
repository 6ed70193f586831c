package consumer

import (
	"slices"
	"sync"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/delivery"
	"github.com/qgen-go/qgen/runtime/internal/core/limits"
	"github.com/qgen-go/qgen/runtime/internal/core/pause"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
	"github.com/qgen-go/qgen/runtime/internal/core/supervise"
)

// A dispatcher gives messages to the workers of a queue, each on a goroutine of its own.
type dispatcher struct {
	processor  *delivery.Processor
	workers    *limits.Workers
	supervisor *supervise.Supervisor
	settle     func(driver.Settlement) // is called once for each message, from any goroutine
	// keepsOrder has the deliveries that leave a group take their workers in order. It is for a pushed batch: where
	// batches are fetched, they must all ask at once, or further fetches would get ahead of them.
	keepsOrder bool

	running sync.WaitGroup
}

// dispatch returns once each message of the batch has a worker. If the permit ends first, it hands back the rest.
func (d *dispatcher) dispatch(permit *pause.Permit, batch []*driver.Message) {
	mayGroup := slices.ContainsFunc(batch, isFirstDelivery)
	for len(batch) > 0 && d.workers.Acquire(permit.Context()) {
		if mayGroup && d.processor.MakesGroups() {
			// A redelivered message joins no group. It waits for a worker here, which holds up the next fetch.
			// Otherwise each worker would take a whole batch of them, and after lost leases those are all the same.
			group := slices.DeleteFunc(slices.Clone(batch), protocol.IsRedelivered)
			d.start(func() { d.processGroup(permit, group) })
			batch = slices.DeleteFunc(slices.Clone(batch), isFirstDelivery)
			mayGroup = false
			continue
		}
		msg := batch[0]
		batch = batch[1:]
		d.start(func() { d.processor.Process(permit, msg, d.settle) })
	}
	d.handBack(permit, batch)
}

func isFirstDelivery(msg *driver.Message) bool { return !protocol.IsRedelivered(msg) }

// processNow processes one message, and returns when that is settled.
func (d *dispatcher) processNow(permit *pause.Permit, msg *driver.Message) {
	if d.workers.Acquire(permit.Context()) {
		d.processor.Process(permit, msg, d.settle)
	} else {
		d.handBack(permit, []*driver.Message{msg})
	}
}

// handBack returns messages to the broker without any work on them.
func (d *dispatcher) handBack(permit *pause.Permit, msgs []*driver.Message) {
	for _, msg := range msgs {
		d.settle(driver.Settlement{Message: msg, Action: driver.HandBack, Delay: permit.HandBackDelay()})
	}
}

// processGroup processes a whole batch on the one worker that the caller has acquired. Each delivery that the
// group leaves undecided then gets a worker of its own.
func (d *dispatcher) processGroup(permit *pause.Permit, batch []*driver.Message) {
	undecided := d.processor.ProcessGroup(permit, batch, d.settle)
	if d.keepsOrder {
		d.workers.Release()
		for _, next := range undecided {
			hasWorker := d.workers.Acquire(permit.Context())
			d.start(func() { d.processor.Resume(next, hasWorker, d.settle) })
		}
		return
	}

	defer d.workers.Release()
	for _, next := range undecided {
		d.start(func() { d.processor.Resume(next, d.workers.Acquire(permit.Context()), d.settle) })
	}
}

func (d *dispatcher) start(work func()) {
	d.running.Add(1)
	d.supervisor.Go(func() {
		defer d.running.Done()
		work()
	})
}

// wait returns when settle has been called for each message.
func (d *dispatcher) wait() { d.running.Wait() }

package consumer

import (
	"context"
	"sync"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/delivery"
	"github.com/qgen-go/qgen/runtime/internal/core/limits"
	"github.com/qgen-go/qgen/runtime/internal/core/supervise"
)

// A dispatcher gives messages to the workers of a queue, each on a goroutine of its own.
type dispatcher struct {
	processor  *delivery.Processor
	workers    *limits.Workers
	supervisor *supervise.Supervisor
	settle     func(driver.Settlement) // is called once for each message, from any goroutine

	running sync.WaitGroup
}

// dispatch returns once each message of the batch has a worker. If ctx ends first, it hands back the rest.
func (d *dispatcher) dispatch(ctx context.Context, batch []*driver.Message) {
	for len(batch) > 0 && d.workers.Acquire(ctx) {
		if d.processor.MakesGroups() {
			d.start(func() { d.processGroup(batch) })
			return
		}
		msg := batch[0]
		batch = batch[1:]
		d.start(func() { d.processor.Process(msg, d.settle) })
	}
	for _, msg := range batch {
		d.settle(driver.Settlement{Message: msg, Action: driver.HandBack})
	}
}

// processGroup processes a whole batch on the one worker that the caller has acquired. Each delivery that the
// group leaves undecided then gets a worker of its own.
func (d *dispatcher) processGroup(batch []*driver.Message) {
	defer d.workers.Release()
	for _, undecided := range d.processor.ProcessGroup(batch, d.settle) {
		d.start(func() { d.processor.Resume(undecided, d.settle) })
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

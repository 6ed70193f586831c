package runtime

import (
	"sync"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A dispatcher gives messages to the workers of a queue, and passes on their settlements.
type dispatcher struct {
	runner     *queueRunner
	settle     func(driver.Settlement)
	deliveries sync.WaitGroup
}

// dispatch returns once each message of the batch has a worker, or has been handed back at shutdown.
func (p *dispatcher) dispatch(batch []*driver.Message) {
	q := p.runner
	for len(batch) > 0 && q.workers.acquire(q.phases.stop) {
		if q.makesGroups() {
			p.spawn(func() { p.processGroup(batch) })
			return
		}
		msg := batch[0]
		batch = batch[1:]
		p.spawn(func() { p.process(msg) })
	}
	for _, msg := range batch {
		p.settle(driver.Settlement{Message: msg, Action: driver.HandBack})
	}
}

// wait returns when each message is decided.
func (p *dispatcher) wait() { p.deliveries.Wait() }

func (p *dispatcher) spawn(work func()) {
	p.deliveries.Add(1)
	p.runner.supervisor.spawn(func() {
		defer p.deliveries.Done()
		work()
	})
}

// process takes one message to its settlement, on a worker that the caller has acquired.
func (p *dispatcher) process(msg *driver.Message) {
	d := p.runner.newDelivery(msg)
	d.hasWorker = true
	settlement, ended := d.read()
	if !ended {
		settlement = d.decide()
	}
	p.finish(d, settlement)
}

func (p *dispatcher) finish(d *delivery, settlement driver.Settlement) {
	p.settle(settlement)
	if d.hasWorker {
		p.runner.workers.release()
	}
}

// processGroup is process for a batch under group_commit. Each delivery that the group leaves
// undecided gets a worker of its own.
func (p *dispatcher) processGroup(batch []*driver.Message) {
	q := p.runner
	defer q.workers.release()
	for _, d := range q.runGroup(batch, p.settle) {
		p.spawn(func() {
			d.hasWorker = q.workers.acquire(q.phases.stop)
			if d.hasWorker {
				p.finish(d, d.decide())
			} else {
				p.finish(d, d.handBack(0))
			}
		})
	}
}

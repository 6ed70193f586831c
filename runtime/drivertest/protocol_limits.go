package drivertest

import (
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// limitTests check max_concurrency and rate_limit. Several calls of runtime.Run stand in for several processes.
var limitTests = testGroup{
	"max_concurrency holds across processes": func(f *fixture) {
		f.external = true
		f.settings.MaxConcurrency = 2
		f.settings.MaxBatchSize = 1
		f.settings.MaxRetries = 0
		var running atomic.Int32
		full := make(chan struct{}, 12)
		contended := f.whenCalled("after TakeSlot", 10) // by then, other messages have asked for a slot in vain
		for range 3 {
			f.start(func(call) error {
				defer running.Add(-1)
				if n := running.Add(1); n > 2 {
					f.t.Errorf("%d handlers run at once, with a max_concurrency of 2", n)
				} else if n == 2 {
					full <- struct{}{}
				}
				<-contended
				return nil
			})
		}

		f.send(numbered(12)...)
		await(f, "two handlers to run at once", full)
		f.wantAcks(12)
		f.wantCalls(12)
	},

	"the slot of a dead holder comes free": func(f *fixture) {
		f.settings.MaxConcurrency = 1
		dead := driver.Slot{Queue: f.queue.Name, Of: 1, Token: "dead", Lease: time.Second}
		start := time.Now()
		f.equal("the result of TakeSlot for a free slot", must(f.store.TakeSlot(f.ctx, dead))(f), true)

		f.start(f.writeEffect)
		f.send("1")
		f.wantAcks(1)
		f.wantNotEarly("the end of the slot's lease", start, dead.Lease)
		f.equal("the dead holder's renewal", must(f.store.KeepSlot(f.ctx, dead))(f), false)
	},

	"rate_limit holds across processes": func(f *fixture) {
		f.external = true
		f.settings.RateInterval = 500 * time.Millisecond
		f.settings.MaxBatchSize = 1
		f.settings.MaxRetries = 0
		start := time.Now()
		var turns atomic.Int64
		for range 3 {
			f.start(func(call) error {
				earlierTurns := turns.Add(1) - 1
				if passed := time.Since(start); passed.Milliseconds() < earlierTurns*495 {
					f.t.Errorf("call %d of the handler came after %v, with turns 500ms apart", earlierTurns+1, passed)
				}
				return nil
			})
		}

		f.send(numbered(6)...)
		f.wantAcks(6)
		f.wantCalls(6)
	},

	"a duplicate takes no turn": func(f *fixture) {
		f.settings.RateInterval = time.Hour
		f.start(f.writeEffect)
		for range 3 {
			f.send("1")
			f.wantAcks(1)
		}
	},
}

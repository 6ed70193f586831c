package drivertest

import (
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

var limitTests = map[string]func(*rig){
	"max_concurrency holds across processes": func(r *rig) {
		r.external, r.settings.MaxConcurrency, r.settings.MaxBatchSize, r.settings.MaxRetries = true, 2, 1, 0
		var running atomic.Int32
		full, refused := make(chan struct{}, 12), r.counting("after TakeSlot", 10, nil)
		for range 3 {
			r.start(func(call) error {
				defer running.Add(-1)
				if n := running.Add(1); n > 2 {
					r.Errorf("%d handlers run at once", n)
				} else if n == 2 {
					full <- struct{}{}
				}
				<-refused
				return nil
			})
		}
		r.send(numbered(12)...)
		await(r, full)
		r.wantAcks(12)
		r.wantCalls(12)
	},

	"the slot of a dead holder comes free": func(r *rig) {
		r.settings.MaxConcurrency = 1
		dead := driver.Slot{Queue: r.queue.Name, Of: 1, Token: "dead", Lease: time.Second}
		start := time.Now()
		r.equal("TakeSlot", must(r.Store.TakeSlot(r.ctx, dead))(r), true)
		r.start(r.effect)
		r.send("1")
		r.wantAcks(1)
		r.equal("whether it ran early", time.Since(start) < 990*time.Millisecond, false)
		r.equal("the dead holder's renewal", must(r.Store.KeepSlot(r.ctx, dead))(r), false)
	},

	"rate_limit holds across processes": func(r *rig) {
		r.external, r.settings.RateInterval, r.settings.MaxBatchSize, r.settings.MaxRetries = true, 500*time.Millisecond, 1, 0
		start := time.Now()
		var turns atomic.Int64
		for range 3 {
			r.start(func(call) error {
				if n := turns.Add(1); time.Since(start).Milliseconds() < (n-1)*495 {
					r.Errorf("call %d came after %v", n, time.Since(start))
				}
				return nil
			})
		}
		r.send(numbered(6)...)
		r.wantAcks(6)
		r.wantCalls(6)
	},

	"a duplicate takes no turn": func(r *rig) {
		r.settings.RateInterval = time.Hour
		r.start(r.effect)
		for range 3 {
			r.send("1")
			r.wantAcks(1)
		}
	},
}

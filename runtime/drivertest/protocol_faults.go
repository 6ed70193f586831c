package drivertest

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime"
)

// faultTests make calls of the store fail, or lose their replies.
var faultTests = testGroup{
	"nothing is fetched while the store is down": func(f *fixture) {
		f.settings.MaxBatchSize = 1
		var down atomic.Bool
		var fetches atomic.Int32
		down.Store(true)
		refused := make(chan struct{}, 1000)
		f.fault = func(op string) error {
			if op == "Fetch" {
				fetches.Add(1)
			} else if op == "Complete" && down.Load() {
				refused <- struct{}{}
				return errInjected
			}
			return nil
		}
		f.start(f.writeEffect)
		f.send("first")
		await(f, "a call of Complete", refused)
		await(f, "a call of Complete", refused)

		f.send(numbered(5)...)
		for range 6 {
			await(f, "a call of Complete", refused)
		}

		// The first Fetch returned the first message, and a second was already waiting when the store failed.
		f.assert(fetches.Load() <= 2, "Fetch was called %d times while the store was down", fetches.Load())

		down.Store(false)
		f.wantAcks(6)
	},

	"a commit whose reply is lost is retried, and not repeated": func(f *fixture) {
		f.settings.MaxRetries = 0
		f.failTimes("after Complete", 1)
		stop := f.start(f.writeEffect)
		f.send("1")
		f.wantRetry(1, 30*time.Second)
		f.wantAcks(1)
		stop()
		f.wantNoDeadLetter()
		f.wantCalls(1)
		f.wantEffects("1")
	},

	"a commit that is lost is repeated": func(f *fixture) {
		f.failTimes("commit", 1)
		f.start(f.writeEffect)
		f.send("1")
		f.wantRetry(1, 30*time.Second)
		f.wantAcks(1)
		f.wantEffects("1")
	},

	"under hold, a claim whose reply is lost makes no doubt": func(f *fixture) {
		f.external = true
		f.settings.HoldInDoubt = true
		f.failTimes("after Acquire", 1)
		f.start(f.writeEffect)
		f.send("1")
		f.wantAcks(1)
		f.wantEffects("1")
	},

	"a message is not acked until its dead letter is stored, once": func(f *fixture) {
		down := f.failTimes("Bury", 3)
		f.failTimes("after Bury", 1)
		stop := f.start(f.writeEffect)
		f.sendRaw("poison")
		await(f, "three calls of Bury", down)

		f.equal("the settlements so far", len(f.settled), 0)
		f.wantDeadLetter(runtime.ReasonInvalid, 1)
		stop()
		f.wantNoDeadLetter()
	},

	"an alert outlives its process and a failing hook": func(f *fixture) {
		// The first consumer stores a dead letter, and has no hook to alert.
		hook := f.config.OnDeadLetter
		f.config.OnDeadLetter = nil
		f.config.Lease = time.Second
		stop := f.start(f.writeEffect)
		f.sendRaw("poison")
		f.wantAcks(1)
		stop()

		// The hook of the second consumer fails twice before it works.
		failures := []func() error{
			func() error { return errors.New("pager is down") },
			func() error { panic("boom") },
		}
		f.config.OnDeadLetter = func(ctx context.Context, d runtime.DeadLetter) error {
			if len(failures) == 0 {
				return hook(ctx, d)
			}
			fail := failures[0]
			failures = failures[1:]
			return fail()
		}
		f.start(f.writeEffect)
		f.equal("the dead letter's body", string(f.nextDeadLetter().Body), "poison")
	},
}

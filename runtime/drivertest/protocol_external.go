package drivertest

import (
	"cmp"
	"io"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// externalTests run with an external handler. They check its lease, Delivery.Commit and in_doubt: hold.
var externalTests = testGroup{
	"a heartbeat keeps the claim past its lease": func(f *fixture) {
		f.config.Lease = shortLease
		outlasted := f.whenCalled("after Renew", 4) // by then, the first lease is over
		claims := make(chan driver.Claim, 1)
		f.start(func(c call) error {
			<-outlasted
			claim, err := f.store.Lookup(c.ctx, "", c.delivery.Key)
			claims <- claim
			return err
		})

		f.send("1")
		c := await(f, "four renewals of the claim", claims)
		f.equal("the state of a claim that was renewed", c.State, driver.Running)
		f.assert(c.Lease > 0, "the lease has expired although it was renewed: %v is left", c.Lease)
		f.wantAcks(1)
	},

	"a lost lease cancels the handler, which leaves the new claim alone": func(f *fixture) {
		f.config.Lease = shortLease
		f.settings.MaxRetries = 1
		started := make(chan struct{})
		f.start(func(c call) error {
			close(started)
			<-c.ctx.Done()
			return c.ctx.Err()
		})
		f.send("1")
		await(f, "the handler to start", started)

		f.takeOver("1")
		f.wantContains("the error of the retry", f.wantRetry(1, 30*time.Second).Error, "lost the lease")
		f.equal("the token of the new claim", f.lookup("1").Token, holderToken)
	},

	"a lease that cannot be renewed cancels the handler": func(f *fixture) {
		f.config.Lease = time.Second
		f.settings.MaxRetries = 0
		f.failTimes("Renew", 1000)
		f.start(func(c call) error {
			<-c.ctx.Done()
			return c.ctx.Err()
		})
		f.send("1")

		f.wantContains("the dead letter's error", f.nextDeadLetter().LastError, "lost the lease")
		// With a log of attempts, the first two lost leases count as an outage, and only the third as an attempt.
		if _, ok := f.store.(driver.AttemptLog); ok {
			f.wantCalls(3)
		}
	},

	"success is recorded whoever holds the claim, through an outage": func(f *fixture) {
		f.failTimes("Complete", 3)
		started := make(chan struct{})
		proceed := make(chan struct{})
		f.start(func(call) error {
			close(started)
			<-proceed
			return nil
		})
		f.send("1")
		await(f, "the handler to start", started)

		f.takeOver("1")
		close(proceed)
		f.wantAcks(1)
		f.wantState("1", driver.Done)
	},

	"a success long after the timeout is recorded": func(f *fixture) {
		f.settings.HoldInDoubt = true
		f.settings.Timeout = 50 * time.Millisecond
		proceed := make(chan struct{})
		f.start(func(call) error {
			<-proceed
			return nil
		})
		f.send("1")
		f.wantDeadLetter(runtime.ReasonInDoubt, 1)

		close(proceed)
		f.waitUntil("the key is done", func() bool { return f.lookup("1").State == driver.Done })
	},

	"Commit does nothing for a key that is done": func(f *fixture) {
		started := make(chan struct{})
		proceed := make(chan struct{})
		f.start(func(c call) error {
			close(started)
			<-proceed
			return f.writeEffect(c)
		})
		f.send("1")
		await(f, "the handler to start", started)

		f.markDone(f.bid("1", holderToken))
		close(proceed)
		f.wantAcks(1)
		f.wantEffects()
	},

	"a failed Commit fails the attempt, and a successful one settles it": func(f *fixture) {
		f.start(func(c call) error {
			// The first attempt's Commit fails, and the handler hides that.
			if c.delivery.Attempt == 1 {
				_ = c.delivery.Commit(c.ctx, func(tx runtime.Tx) error {
					return cmp.Or(insertEffect(c.ctx, tx, "1"), errInjected)
				})
				return nil
			}

			// The second attempt's Commit succeeds, and the handler then fails.
			_ = f.writeEffect(c)
			if f.writeEffect(c) == nil {
				f.t.Error("a second Commit succeeded")
			}
			return errInjected
		})

		f.send("1")
		f.wantRetry(1, 30*time.Second)
		f.wantAcks(1)
		f.wantEffects("1")
	},

	"under hold, an unknown outcome is never repeated": func(f *fixture) {
		f.settings.HoldInDoubt = true
		f.start(func(c call) error {
			if c.msg.Order == "panic" {
				panic(runtime.NotDone(nil))
			}
			return io.EOF
		})
		for _, order := range []string{"eof", "eof", "panic"} {
			f.send(order)
			f.wantDeadLetter(runtime.ReasonInDoubt, 1)
			f.wantState(order, driver.Running)
		}
		f.wantCalls(2)
	},

	"under hold, a failed Commit is in doubt, whatever its error": func(f *fixture) {
		f.settings.HoldInDoubt = true
		f.start(func(c call) error {
			return c.delivery.Commit(c.ctx, func(runtime.Tx) error { return runtime.RetryAfter(0, errInjected) })
		})
		f.send("1")
		f.wantDeadLetter(runtime.ReasonInDoubt, 1)
	},

	"under hold, three errors say that nothing happened": func(f *fixture) {
		f.settings.HoldInDoubt = true
		f.settings.MaxRetries = 5
		results := []error{runtime.NotDone(io.EOF), runtime.RetryAfter(time.Second, io.EOF), runtime.Permanent(io.EOF)}
		f.start(func(c call) error { return results[c.delivery.Attempt-1] })

		f.send("1")
		f.wantRetry(1, 30*time.Second)
		f.wantRetry(2, time.Second)
		f.wantDeadLetter(runtime.ReasonPermanent, 3)
		f.wantState("1", driver.Unclaimed)
	},
}

// takeOver replaces the running claim on the key of an order with one of another process.
func (f *fixture) takeOver(order string) {
	f.t.Helper()
	token := f.lookup(order).Token
	f.noError(f.store.Release(f.ctx, f.bid(order, token)))
	f.acquire(order)
}

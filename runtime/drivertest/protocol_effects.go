package drivertest

import (
	"errors"
	"fmt"
	"io/fs"
	goruntime "runtime"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// effectTests run once with a transactional handler, and once with an external one. Most of them follow the table
// "When the handler ends" in docs/guarantees.md.
var effectTests = testGroup{
	"a duplicate is acked without the handler, and a conflict is not": func(f *fixture) {
		seen := make(chan call, 1)
		stop := f.start(func(c call) error {
			seen <- c
			return f.writeEffect(c)
		})

		f.send("1", "1")
		f.sendRaw(`{ "amount" : 1, "extra": true, "order": "\u0031" }`)
		f.wantAcks(3)

		first := await(f, "the handler to run", seen).delivery
		f.equal("the delivery's Key", first.Key, "payments:1")
		f.equal("the delivery's Attempt", first.Attempt, 1)
		f.assert(first.ID != "", "the delivery has no ID")
		f.assert(!first.Timestamp.IsZero(), "the delivery has no Timestamp")
		f.assert(len(first.Body) > 0, "the delivery has no Body")

		f.sendRaw(`{"order": "1", "amount": 2}`)
		f.wantDeadLetter(runtime.ReasonConflict, 1)

		stop()
		f.wantNoDeadLetter()
		f.wantCalls(1)
		f.wantEffects("1")
	},

	"the ack comes after the claim is done": func(f *fixture) {
		atSettle := make(chan driver.Claim, 1)
		f.fault = func(op string) error {
			if op == "Settle" {
				c, _ := f.store.Lookup(f.ctx, "", "payments:1")
				atSettle <- c
			}
			return nil
		}
		f.start(returns(nil))
		f.send("1")
		f.wantAcks(1)
		f.equal("the state at the ack", await(f, "a call of Settle", atSettle).State, driver.Done)
	},

	"a twin that fails costs the waiting copy nothing": func(f *fixture) { //nolint:misspell // a released name
		// Another process holds the key, and then fails and releases it.
		f.settings.MaxRetries = 0
		held := f.acquire("1")
		lookedUp := f.whenCalled("after Lookup", 3)

		stop := f.start(f.writeEffect)
		f.send("1")
		await(f, "the runtime to look up the running key three times", lookedUp)
		f.equal("the number of settlements while the message waits", len(f.settled), 0)
		f.wantCalls(0)

		f.noError(f.store.Release(f.ctx, held))
		f.wantAcks(1)
		stop()
		f.wantNoDeadLetter()
		f.wantEffects("1")
	},

	"an expired claim is taken over": func(f *fixture) {
		f.expireLease(f.acquire("1"))
		f.start(f.writeEffect)
		f.send("1")
		f.wantAcks(1)
		f.wantEffects("1")
	},

	"a crash loop ends as a dead letter": func(f *fixture) {
		f.send("1")
		f.spendAttempts(3)
		f.start(f.writeEffect)
		f.wantAcks(1)
		f.equal("the dead letter's reason", f.nextDeadLetter().Reason, runtime.ReasonExhausted)
		f.wantCalls(0)
	},

	"deliveries that left no result cost no attempt": func(f *fixture) {
		log := optional[driver.AttemptLog](f, "the store", f.store)
		f.send("1")
		f.loseDeliveries(4)

		// The broker is at its fifth delivery, but the delays are those of the first two attempts.
		stop := f.start(f.failAfterWriting(3, returns(errInjected)))
		f.wantRetry(5, 30*time.Second)
		f.wantRetry(6, time.Minute)
		id := f.nextSettlement().Message.ID
		stop()
		f.wantNoDeadLetter()
		f.wantEffects("1")
		left := must(log.Attempts(f.ctx, "", f.queue.Name, id))(f)
		f.equal("the record after the ack", left, driver.Attempts{})
	},

	"an error, a panic or an exit is undone and retried": func(f *fixture) {
		f.settings.MaxRetries = 4
		f.start(f.failAfterWriting(5, func(c call) error {
			switch c.delivery.Attempt {
			case 2:
				panic("boom")
			case 3:
				goruntime.Goexit()
			case 4:
				return (*fs.PathError)(nil) // an error whose Error method panics
			}
			return errInjected
		}))

		f.send("1")
		f.wantRetry(1, 30*time.Second)
		f.wantContains("the error after a panic", f.wantRetry(2, time.Minute).Error, "boom")
		f.wantRetry(3, 2*time.Minute)
		f.wantRetry(4, 4*time.Minute)
		f.wantAcks(1)
		f.wantEffects("1")
	},

	"a timeout is a failure": func(f *fixture) {
		f.settings.Timeout = 50 * time.Millisecond
		f.settings.MaxRetries = 0
		f.start(f.failAfterWriting(2, func(c call) error {
			<-c.ctx.Done()
			return c.ctx.Err()
		}))
		f.send("1")

		d := f.wantDeadLetter(runtime.ReasonExhausted, 1)
		f.wantContains("the dead letter's error", d.LastError, "timed out after 50ms")
		f.wantState("1", driver.Unclaimed)
		f.wantEffects()
	},

	"the last failure is a dead letter, whatever its text": func(f *fixture) {
		f.start(f.failAfterWriting(99, func(c call) error {
			clear(c.delivery.Body) // must not reach the dead letter
			return errors.New("x\x00\xff" + strings.Repeat("é", 500_000))
		}))
		f.send("1")
		f.wantRetry(1, 30*time.Second)
		f.wantRetry(2, time.Minute)

		d := f.wantDeadLetter(runtime.ReasonExhausted, 3)
		f.equal("the dead letter's key", d.Key, "payments:1")
		f.equal("the dead letter's body", string(d.Body), `{"order":"1","amount":1}`)
		f.assert(strings.HasPrefix(d.LastError, "x"), "the stored error has lost its start: %.40q", d.LastError)
		f.assert(len(d.LastError) < 20_000, "the stored error has %d bytes, and was not shortened", len(d.LastError))
		f.assert(utf8.ValidString(d.LastError), "the stored error is not valid UTF-8: %.40q", d.LastError)
		f.wantState("1", driver.Unclaimed)
		f.wantEffects()
	},

	"RetryAfter sets the delay, within the limit": func(f *fixture) {
		f.start(f.failAfterWriting(3, func(c call) error {
			delay := time.Duration(c.delivery.Attempt) * 17 * time.Hour
			return fmt.Errorf("wrapped: %w", runtime.RetryAfter(delay, nil))
		}))
		f.send("1")
		f.wantRetry(1, 17*time.Hour)
		f.wantRetry(2, 24*time.Hour)
		f.wantAcks(1)
		f.wantEffects("1")
	},

	"Permanent is a dead letter at once": func(f *fixture) {
		f.start(f.failAfterWriting(2, returns(runtime.Permanent(errInjected))))
		f.send("1")
		f.equal("the dead letter's error", f.wantDeadLetter(runtime.ReasonPermanent, 1).LastError, errInjected.Error())
		f.wantState("1", driver.Unclaimed)
		f.wantEffects()
	},

	"Permanent can drop": func(f *fixture) {
		f.settings.DropPermanent = true
		stop := f.start(f.failAfterWriting(2, returns(runtime.Permanent(nil))))
		f.send("1")
		f.wantAcks(1)
		stop()
		f.wantNoDeadLetter()
		f.wantEffects()
	},

	"an outage spends no attempt": func(f *fixture) {
		f.settings.MaxRetries = 0
		f.send("1")
		if f.external {
			f.failTimes("Acquire", 4)
		} else {
			f.failTimes("Complete", 4)
		}
		f.failTimes("Fetch", 2)
		f.failTimes("Settle", 2)

		stop := f.start(f.writeEffect)
		f.wantAcks(1)
		stop()
		f.wantNoDeadLetter()
		f.wantEffects("1")
	},

	"a handler that finishes within the grace period is recorded": func(f *fixture) {
		started := make(chan struct{})
		proceed := make(chan struct{})
		cancel, done := f.startCancelable(func(c call) error {
			close(started)
			<-proceed
			return f.writeEffect(c)
		})
		f.send("1")
		await(f, "the handler to start", started)

		cancel()
		close(proceed)
		await(f, "Run to return", done)
		f.wantAcks(1)
		f.wantEffects("1")
	},

	"a handler that is cancelled just before it returns nil is recorded": func(f *fixture) {
		f.config.ShutdownGrace = time.Millisecond
		started := make(chan struct{})
		stop := f.start(func(c call) error {
			close(started)
			<-c.ctx.Done()
			return nil
		})
		f.send("1")
		await(f, "the handler to start", started)

		stop()
		f.wantAcks(1)
		f.wantState("1", driver.Done)
	},

	"a shutdown during the last attempt makes no dead letter": func(f *fixture) {
		f.config.ShutdownGrace = time.Millisecond
		f.settings.MaxRetries = 0
		started := make(chan struct{})
		stop := f.start(f.failAfterWriting(2, func(c call) error {
			close(started)
			<-c.ctx.Done()
			return c.ctx.Err()
		}))
		f.send("1")
		await(f, "the handler to start", started)
		stop()
		await(f, "a hand-back", f.handedBack)
		f.wantState("1", driver.Unclaimed)

		f.config.ShutdownGrace = maxWait
		stop = f.start(f.writeEffect)
		f.wantAcks(1)
		stop()
		f.wantNoDeadLetter()
		f.wantEffects("1")
	},
}

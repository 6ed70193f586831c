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

// failAfterWriting returns a handler that ends in fail on each attempt before the given one, and
// has by then written through its transaction, if it has one.
func (r *rig) failAfterWriting(until int, fail func(call) error) func(call) error {
	return func(c call) error {
		if c.Attempt >= until {
			return r.effect(c)
		}
		if c.tx != nil {
			if err := r.effect(c); err != nil {
				return err
			}
		}
		return fail(c)
	}
}

func returns(err error) func(call) error { return func(call) error { return err } }

// bothEffects run once with a transactional handler, and once with an external one.
var bothEffects = map[string]func(*rig){
	"a duplicate is acked without the handler, and a conflict is not": func(r *rig) {
		seen := make(chan call, 1)
		stop := r.start(func(c call) error { seen <- c; return r.effect(c) })
		r.send("1", "1")
		r.sendRaw(`{ "amount" : 1, "extra": true, "order": "\u0031" }`)
		r.wantAcks(3)
		c := await(r, seen)
		r.equal("the delivery", []any{c.Key, c.Attempt, c.ID != "", c.Timestamp.IsZero(), len(c.Body) > 0}, []any{"payments:1", 1, true, false, true})
		r.sendRaw(`{"order": "1", "amount": 2}`)
		r.wantLetter(runtime.ReasonConflict, 1)
		stop()
		r.wantNoLetter()
		r.wantCalls(1)
		r.wantEffects("1")
	},

	"the ack comes after the claim is done": func(r *rig) {
		atSettle := make(chan driver.Claim, 1)
		r.fault = func(op string) error {
			if op == "Settle" {
				c, _ := r.Store.Lookup(r.ctx, "", "payments:1")
				atSettle <- c
			}
			return nil
		}
		r.start(returns(nil))
		r.send("1")
		r.wantAcks(1)
		r.equal("the state at the ack", await(r, atSettle).State, driver.Done)
	},

	"a twin that fails costs the waiting copy nothing": func(r *rig) {
		r.settings.MaxRetries = 0
		twin, looked := r.hold("1"), r.counting("after Lookup", 3, nil)
		stop := r.start(r.effect)
		r.send("1")
		await(r, looked)
		r.equal("the settlements and calls while it waits", []int{len(r.settled), int(r.calls.Load())}, []int{0, 0})
		r.ok(r.Store.Release(r.ctx, twin))
		r.wantAcks(1)
		stop()
		r.wantNoLetter()
		r.wantEffects("1")
	},

	"an expired claim is taken over": func(r *rig) {
		r.expire(r.hold("1"))
		r.start(r.effect)
		r.send("1")
		r.wantAcks(1)
		r.wantEffects("1")
	},

	"a crash loop ends as a dead letter": func(r *rig) {
		r.send("1")
		r.spendAttempts(3)
		r.start(r.effect)
		r.wantAcks(1)
		r.equal("the reason", await(r, r.letters).Reason, runtime.ReasonExhausted)
		r.wantCalls(0)
	},

	"deliveries that left no result cost no attempt": func(r *rig) {
		r.needAttemptLog()
		r.send("1")
		r.loseDeliveries(4)
		stop := r.start(r.failAfterWriting(3, returns(errInjected)))
		r.wantRetry(5, 30*time.Second)
		r.wantRetry(6, time.Minute)
		id := await(r, r.settled).Message.ID
		stop()
		r.wantNoLetter()
		r.wantEffects("1")
		record := must(r.Store.(driver.AttemptLog).Attempts(r.ctx, "", r.queue.Name, id))(r)
		r.equal("the record after the ack", record, driver.Attempts{})
	},

	"an error, a panic or an exit is undone and retried": func(r *rig) {
		r.settings.MaxRetries = 4
		r.start(r.failAfterWriting(5, func(c call) error {
			switch c.Attempt {
			case 2:
				panic("boom")
			case 3:
				goruntime.Goexit()
			case 4:
				return (*fs.PathError)(nil)
			}
			return errInjected
		}))
		r.send("1")
		r.wantRetry(1, 30*time.Second)
		r.equal("whether the panic is named", strings.Contains(r.wantRetry(2, time.Minute).Error, "boom"), true)
		r.wantRetry(3, 2*time.Minute)
		r.wantRetry(4, 4*time.Minute)
		r.wantAcks(1)
		r.wantEffects("1")
	},

	"a timeout is a failure": func(r *rig) {
		r.settings.Timeout, r.settings.MaxRetries = 50*time.Millisecond, 0
		r.start(r.failAfterWriting(2, func(c call) error { <-c.ctx.Done(); return c.ctx.Err() }))
		r.send("1")
		r.equal("whether the timeout is named", strings.Contains(r.wantLetter(runtime.ReasonExhausted, 1).LastError, "timed out after 50ms"), true)
		r.equal("the state", r.claim("1").State, driver.Unclaimed)
		r.wantEffects()
	},

	"the last failure is a dead letter, whatever its text": func(r *rig) {
		r.start(r.failAfterWriting(99, func(c call) error {
			clear(c.Body)
			return errors.New("x\x00\xff" + strings.Repeat("é", 500_000))
		}))
		r.send("1")
		r.wantRetry(1, 30*time.Second)
		r.wantRetry(2, time.Minute)
		d := r.wantLetter(runtime.ReasonExhausted, 3)
		r.equal("the key and body", []string{d.Key, string(d.Body)}, []string{"payments:1", `{"order":"1","amount":1}`})
		r.equal("whether the error is short, valid text", d.LastError[0] == 'x' && len(d.LastError) < 20_000 && utf8.ValidString(d.LastError), true)
		r.equal("the state", r.claim("1").State, driver.Unclaimed)
		r.wantEffects()
	},

	"RetryAfter sets the delay, within the limit": func(r *rig) {
		r.start(r.failAfterWriting(3, func(c call) error {
			return fmt.Errorf("wrapped: %w", runtime.RetryAfter(time.Duration(c.Attempt)*17*time.Hour, nil))
		}))
		r.send("1")
		r.wantRetry(1, 17*time.Hour)
		r.wantRetry(2, 24*time.Hour)
		r.wantAcks(1)
		r.wantEffects("1")
	},

	"Permanent is a dead letter at once": func(r *rig) {
		r.start(r.failAfterWriting(2, returns(runtime.Permanent(errInjected))))
		r.send("1")
		r.equal("the error", r.wantLetter(runtime.ReasonPermanent, 1).LastError, errInjected.Error())
		r.equal("the state", r.claim("1").State, driver.Unclaimed)
		r.wantEffects()
	},

	"Permanent can drop": func(r *rig) {
		r.settings.DropPermanent = true
		stop := r.start(r.failAfterWriting(2, returns(runtime.Permanent(nil))))
		r.send("1")
		r.wantAcks(1)
		stop()
		r.wantNoLetter()
		r.wantEffects()
	},

	"an outage spends no attempt": func(r *rig) {
		r.settings.MaxRetries = 0
		r.send("1")
		op := map[bool]string{false: "Complete", true: "Acquire"}[r.external]
		r.failing(op, 4)
		r.failing("Fetch", 2)
		r.failing("Settle", 2)
		stop := r.start(r.effect)
		r.wantAcks(1)
		stop()
		r.wantNoLetter()
		r.wantEffects("1")
	},

	"a handler that finishes within the grace period is recorded": func(r *rig) {
		started, proceed := make(chan struct{}), make(chan struct{})
		cancel, done := r.startWith(func(c call) error { close(started); <-proceed; return r.effect(c) })
		r.send("1")
		await(r, started)
		cancel()
		close(proceed)
		await(r, done)
		r.wantAcks(1)
		r.wantEffects("1")
	},

	"a handler that is cancelled just before it returns nil is recorded": func(r *rig) {
		r.config.ShutdownGrace = time.Millisecond
		started := make(chan struct{})
		stop := r.start(func(c call) error { close(started); <-c.ctx.Done(); return nil })
		r.send("1")
		await(r, started)
		stop()
		r.wantAcks(1)
		r.equal("the state", r.claim("1").State, driver.Done)
	},

	"a shutdown during the last attempt makes no dead letter": func(r *rig) {
		r.config.ShutdownGrace, r.settings.MaxRetries = time.Millisecond, 0
		started := make(chan struct{})
		stop := r.start(r.failAfterWriting(2, func(c call) error { close(started); <-c.ctx.Done(); return c.ctx.Err() }))
		r.send("1")
		await(r, started)
		stop()
		await(r, r.handed)
		r.equal("the state", r.claim("1").State, driver.Unclaimed)
		r.config.ShutdownGrace = hung
		stop = r.start(r.effect)
		r.wantAcks(1)
		stop()
		r.wantNoLetter()
		r.wantEffects("1")
	},
}

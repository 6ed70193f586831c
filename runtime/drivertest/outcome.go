package drivertest

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

var outcomeTests = map[string]func(*rig){
	"a failure does not touch its neighbours": func(r *rig) {
		r.settings.MaxRetries = 0
		r.send(numbered(10)...)
		r.start(func(c call) error {
			if err := r.effect(c); err != nil || c.Order != "9" {
				return err
			}
			return errInjected
		})
		r.wantAcks(10)
		r.equal("the dead letter's key", await(r, r.letters).Key, "payments:9")
		r.wantCalls(10)
		r.wantEffects(numbered(9)...)
	},

	"a handler that ignores its timeout loses its transaction": func(r *rig) {
		r.settings.Timeout, r.settings.MaxRetries = 50*time.Millisecond, 0
		proceed, late := make(chan struct{}), make(chan error)
		r.start(func(c call) error {
			_ = record(context.Background(), c.tx, "early")
			<-proceed
			late <- record(context.Background(), c.tx, "late")
			return nil
		})
		r.send("1")
		r.wantLetter(runtime.ReasonExhausted, 1)
		close(proceed)
		r.equal("whether the late write failed", await(r, late) != nil, true)
		r.equal("the state", r.claim("1").State, driver.Unclaimed)
		r.wantEffects()
	},

	"messages keep their leases while they wait in a batch": func(r *rig) {
		r.external, r.config.Workers, r.config.Lease = true, 1, shortLease
		r.send(numbered(10)...)
		outlasted, started := r.counting("after Extend", 5, nil), make(chan struct{}, 10)
		handle := func(c call) error { started <- struct{}{}; <-outlasted; return r.effect(c) }
		r.start(handle)
		await(r, started)
		r.start(handle)
		for range 10 {
			s := await(r, r.settled)
			r.equal("the settlement and attempt", []any{s.Action, s.Message.Attempt}, []any{driver.Ack, 1})
		}
		r.wantCalls(10)
	},
}

var externalTests = map[string]func(*rig){
	"a heartbeat keeps the claim past its lease": func(r *rig) {
		r.external, r.config.Lease = true, shortLease
		outlasted, claims := r.counting("after Renew", 4, nil), make(chan driver.Claim, 1)
		r.start(func(c call) error {
			<-outlasted
			claim, err := r.Store.Lookup(c.ctx, "", c.Key)
			claims <- claim
			return err
		})
		r.send("1")
		c := await(r, claims)
		r.equal("whether the claim is live", c.State == driver.Running && c.Lease > 0, true)
		r.wantAcks(1)
	},

	"a lost lease cancels the handler, which leaves the new claim alone": func(r *rig) {
		r.external, r.config.Lease, r.settings.MaxRetries = true, shortLease, 1
		started := make(chan struct{})
		r.start(func(c call) error { close(started); <-c.ctx.Done(); return c.ctx.Err() })
		r.send("1")
		await(r, started)
		r.ok(r.Store.Release(r.ctx, r.bid("1", r.claim("1").Token)))
		r.hold("1")
		r.equal("whether the lease is named", strings.Contains(r.wantRetry(1, 30*time.Second).Error, "lost the lease"), true)
		r.equal("the token", r.claim("1").Token, "twin")
	},

	"a lease that cannot be renewed cancels the handler": func(r *rig) {
		r.external, r.config.Lease, r.settings.MaxRetries = true, time.Second, 0
		r.failing("Renew", 1000)
		r.start(func(c call) error { <-c.ctx.Done(); return c.ctx.Err() })
		r.send("1")
		r.equal("whether the lease is named", strings.Contains(await(r, r.letters).LastError, "lost the lease"), true)
		if _, ok := r.Store.(driver.AttemptLog); ok { // An outage is to blame twice, and then the message is.
			r.wantCalls(3)
		}
	},

	"success is recorded whoever holds the claim, through an outage": func(r *rig) {
		r.external = true
		r.failing("Complete", 3)
		started, proceed := make(chan struct{}), make(chan struct{})
		r.start(func(call) error { close(started); <-proceed; return nil })
		r.send("1")
		await(r, started)
		r.ok(r.Store.Release(r.ctx, r.bid("1", r.claim("1").Token)))
		r.hold("1")
		close(proceed)
		r.wantAcks(1)
		r.equal("the state", r.claim("1").State, driver.Done)
	},

	"a success long after the timeout is recorded": func(r *rig) {
		r.external, r.settings.HoldInDoubt, r.settings.Timeout = true, true, 50*time.Millisecond
		proceed := make(chan struct{})
		r.start(func(call) error { <-proceed; return nil })
		r.send("1")
		r.wantLetter(runtime.ReasonInDoubt, 1)
		close(proceed)
		r.eventually(func() bool { return r.claim("1").State == driver.Done })
	},

	"Commit does nothing for a key that is done": func(r *rig) {
		r.external = true
		started, proceed := make(chan struct{}), make(chan struct{})
		r.start(func(c call) error { close(started); <-proceed; return r.effect(c) })
		r.send("1")
		await(r, started)
		r.finish(r.bid("1", "twin"))
		close(proceed)
		r.wantAcks(1)
		r.wantEffects()
	},

	"a failed Commit fails the attempt, and a successful one settles it": func(r *rig) {
		r.external = true
		r.start(func(c call) error {
			_ = c.Commit(c.ctx, func(tx runtime.Tx) error {
				if err := record(c.ctx, tx, "1"); err != nil || c.Attempt > 1 {
					return err
				}
				return errInjected
			})
			if c.Attempt == 1 {
				return nil
			}
			if r.effect(c) == nil {
				r.Error("a second Commit succeeded")
			}
			return errInjected
		})
		r.send("1")
		r.wantRetry(1, 30*time.Second)
		r.wantAcks(1)
		r.wantEffects("1")
	},

	"under hold, an unknown outcome is never repeated": func(r *rig) {
		r.external, r.settings.HoldInDoubt = true, true
		r.start(func(c call) error {
			if c.Order == "panic" {
				panic(runtime.NotDone(nil))
			}
			return io.EOF
		})
		for _, order := range []string{"eof", "eof", "panic"} {
			r.send(order)
			r.wantLetter(runtime.ReasonInDoubt, 1)
			r.equal("the state", r.claim(order).State, driver.Running)
		}
		r.wantCalls(2)
	},

	"under hold, a failed Commit is in doubt, whatever its error": func(r *rig) {
		r.external, r.settings.HoldInDoubt = true, true
		r.start(func(c call) error {
			return c.Commit(c.ctx, func(runtime.Tx) error { return runtime.RetryAfter(0, errInjected) })
		})
		r.send("1")
		r.wantLetter(runtime.ReasonInDoubt, 1)
	},

	"under hold, three errors say that nothing happened": func(r *rig) {
		r.external, r.settings.HoldInDoubt, r.settings.MaxRetries = true, true, 5
		r.start(func(c call) error {
			return []error{runtime.NotDone(io.EOF), runtime.RetryAfter(time.Second, io.EOF), runtime.Permanent(io.EOF)}[c.Attempt-1]
		})
		r.send("1")
		r.wantRetry(1, 30*time.Second)
		r.wantRetry(2, time.Second)
		r.wantLetter(runtime.ReasonPermanent, 3)
		r.equal("the state", r.claim("1").State, driver.Unclaimed)
	},
}

var faultTests = map[string]func(*rig){
	"nothing is fetched while the store is down": func(r *rig) {
		r.settings.MaxBatchSize = 1
		var down atomic.Bool
		var fetches atomic.Int32
		down.Store(true)
		refused := make(chan struct{}, 1000)
		r.fault = func(op string) error {
			if op == "Fetch" {
				fetches.Add(1)
			} else if op == "Complete" && down.Load() {
				refused <- struct{}{}
				return errInjected
			}
			return nil
		}
		r.start(r.effect)
		r.send("first")
		await(r, refused)
		await(r, refused)
		r.send(numbered(5)...)
		for range 6 {
			await(r, refused)
		}
		r.equal("whether it fetched past the one that was waiting", fetches.Load() > 2, false)
		down.Store(false)
		r.wantAcks(6)
	},

	"a commit whose reply is lost is retried, and not repeated": func(r *rig) {
		r.settings.MaxRetries = 0
		r.failing("after Complete", 1)
		stop := r.start(r.effect)
		r.send("1")
		r.wantRetry(1, 30*time.Second)
		r.wantAcks(1)
		stop()
		r.wantNoLetter()
		r.wantCalls(1)
		r.wantEffects("1")
	},

	"a commit that is lost is repeated": func(r *rig) {
		r.failing("commit", 1)
		r.start(r.effect)
		r.send("1")
		r.wantRetry(1, 30*time.Second)
		r.wantAcks(1)
		r.wantEffects("1")
	},

	"under hold, a claim whose reply is lost makes no doubt": func(r *rig) {
		r.external, r.settings.HoldInDoubt = true, true
		r.failing("after Acquire", 1)
		r.start(r.effect)
		r.send("1")
		r.wantAcks(1)
		r.wantEffects("1")
	},

	"a message is not acked until its dead letter is stored, once": func(r *rig) {
		down := r.failing("Bury", 3)
		r.failing("after Bury", 1)
		stop := r.start(r.effect)
		r.sendRaw("poison")
		await(r, down)
		r.equal("the settlements so far", len(r.settled), 0)
		r.wantLetter(runtime.ReasonInvalid, 1)
		stop()
		r.wantNoLetter()
	},

	"an alert outlives its process and a failing hook": func(r *rig) {
		hook := r.config.OnDeadLetter
		r.config.OnDeadLetter, r.config.Lease = nil, time.Second
		stop := r.start(r.effect)
		r.sendRaw("poison")
		r.wantAcks(1)
		stop()

		failures := []func() error{func() error { return errors.New("pager is down") }, func() error { panic("boom") }}
		r.config.OnDeadLetter = func(ctx context.Context, d runtime.DeadLetter) error {
			if len(failures) == 0 {
				return hook(ctx, d)
			}
			fail := failures[0]
			failures = failures[1:]
			return fail()
		}
		r.start(r.effect)
		r.equal("the body", string(await(r, r.letters).Body), "poison")
	},
}

var shutdownTests = map[string]func(*rig){
	"what has not started is handed back": func(r *rig) {
		r.config.Workers = 1
		r.send(numbered(5)...)
		started, proceed := make(chan struct{}), make(chan struct{})
		cancel, done := r.startWith(func(c call) error { close(started); <-proceed; return r.effect(c) })
		await(r, started)
		cancel()
		close(proceed)
		await(r, done)
		r.wantCalls(1)
		r.start(r.effect) // well within the lease, so only a hand-back can bring them
		r.wantAcks(5)
		r.wantEffects(numbered(5)...)
	},

	"a hold handler that has to be cancelled is in doubt": func(r *rig) {
		r.external, r.settings.HoldInDoubt, r.config.ShutdownGrace = true, true, time.Millisecond
		started := make(chan struct{})
		stop := r.start(func(c call) error { close(started); <-c.ctx.Done(); return c.ctx.Err() })
		r.send("1")
		await(r, started)
		stop()
		r.start(r.effect) // fires the alert, for which the grace period had no time
		r.wantLetter(runtime.ReasonInDoubt, 1)
	},
}

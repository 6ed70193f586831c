package drivertest

import (
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/wire"
)

func (r *rig) tagged() {
	r.queue.Discriminator, r.queue.Tags = "type", map[string][]string{"Charge": {"charge"}}
}

// loseDeliveries delivers the queue's message n times to a consumer that records nothing, as one
// that crashes would not. It returns the last delivery.
func (r *rig) loseDeliveries(n int) (last *driver.Message) {
	sub := r.subscribe(r.config.Lease)
	for range n {
		last = r.fetch(sub)
		r.settle(sub, last, driver.Retry, 0)
	}
	r.ok(sub.Close())
	return last
}

// spendAttempts is loseDeliveries for a message that is itself to blame: it ran alone in the last.
func (r *rig) spendAttempts(n int) {
	msg := r.loseDeliveries(n)
	if log, ok := r.Store.(driver.AttemptLog); ok {
		record := driver.Attempts{Delivery: n, Interruptions: n - 1, Running: true, Alone: true}
		r.ok(log.RecordAttempts(r.ctx, r.config.Scope, r.queue.Name, msg.ID, record))
	}
}

// needAttemptLog skips a test of what only a store with that log can do.
func (r *rig) needAttemptLog() {
	if _, ok := r.Store.(driver.AttemptLog); !ok {
		r.notApplicable("the store is not a driver.AttemptLog")
	}
}

var arrivalTests = map[string]func(*rig){
	"an invalid body is a dead letter at once, byte for byte": func(r *rig) {
		stop := r.start(r.effect)
		for _, body := range []string{
			"", "{", "null", "\x00\xff", `{"order": "1"}`, `{"order": "1", "amount": null}`, `{"order": "", "amount": 1}`,
			`{"order": "\u0000", "amount": "9007199254740993"}`, `{"order": "1", "amount": "x", "currency": "XXX"}`,
		} {
			if r.refuses(body) {
				continue
			}
			r.sendRaw(body)
			d := r.wantLetter(runtime.ReasonInvalid, 1)
			r.equal("the body, queue and key", []any{string(d.Body), d.Queue, d.Key}, []any{body, "payments", ""})
			r.equal("whether it has an error, ids and times", d.LastError != "" && d.ID != "" && d.MessageID != "" &&
				time.Since(d.SentAt).Abs() < 10*time.Minute && time.Since(d.FailedAt).Abs() < 10*time.Minute, true)
		}
		stop()
		r.wantNoLetter()
		r.wantCalls(0)
	},

	"an unknown tag or enum value is a failed attempt": func(r *rig) {
		r.tagged()
		r.start(r.effect)
		for _, body := range []string{`{"type": "refund"}`, `{"type": "charge", "order": "1", "amount": 1, "currency": "XXX"}`} {
			r.sendRaw(body)
			r.wantRetry(1, 30*time.Second)
			r.wantRetry(2, time.Minute)
			r.wantLetter(runtime.ReasonExhausted, 3)
		}
		r.wantCalls(0)
	},

	"an unknown tag can be ignored, but not a missing one": func(r *rig) {
		r.tagged()
		r.settings.IgnoreUnknownTags = true
		stop := r.start(r.effect)
		r.sendRaw(`{"type": "refund"}`)
		r.wantAcks(1)
		r.sendRaw(`{"order": "1", "amount": 1}`)
		r.wantLetter(runtime.ReasonInvalid, 1)
		stop()
		r.wantNoLetter()
	},

	"a running key with other values is a conflict": func(r *rig) {
		r.hold("1")
		r.start(r.effect)
		r.sendRaw(`{"order": "1", "amount": 2}`)
		r.wantLetter(runtime.ReasonConflict, 1)
	},

	"fingerprints of other fields are not compared": func(r *rig) {
		r.finish(r.bid("1", "t"))
		r.message.MustMatch = []wire.Path{{"amount"}, {"currency"}}
		stop := r.start(r.effect)
		r.sendRaw(`{"order": "1", "amount": 2}`)
		r.wantAcks(1)
		stop()
		r.wantNoLetter()
	},

	"past the last attempt, a done key is acked": func(r *rig) {
		r.send("1")
		r.spendAttempts(3)
		r.finish(r.bid("1", "t"))
		stop := r.start(r.effect)
		r.wantAcks(1)
		stop()
		r.wantNoLetter()
	},

	"past the last attempt, a running key is still waited for": func(r *rig) {
		r.send("1")
		r.spendAttempts(3)
		twin, looked := r.hold("1"), r.counting("after Lookup", 2, nil)
		stop := r.start(r.effect)
		await(r, looked)
		r.finish(twin)
		r.wantAcks(1)
		stop()
		r.wantNoLetter()
		r.wantCalls(0)
	},

	"under hold, an expired claim is in doubt": func(r *rig) {
		r.external, r.settings.HoldInDoubt = true, true
		r.expire(r.hold("1"))
		r.start(r.effect)
		r.send("1")
		r.equal("the key", r.wantLetter(runtime.ReasonInDoubt, 1).Key, "payments:1")
		r.equal("the state", r.claim("1").State, driver.Running)
		r.wantCalls(0)
	},
}

var keyTests = map[string]func(*rig){
	"near keys are different keys": func(r *rig) {
		long := strings.Repeat("x", 250)
		orders := []string{"aB", "Ab", "k", "k ", "e", "é", "0", "9007199254740992", "9007199254740993", long + "1", long + "2"}
		r.start(r.effect)
		r.send(orders...)
		r.wantAcks(len(orders))
		r.wantEffects(orders...)
	},

	"1000 consecutive ids are 1000 runs": func(r *rig) {
		r.start(r.effect)
		r.send(numbered(1000)...)
		r.wantAcks(1000)
		r.wantEffects(numbered(1000)...)
	},

	"one order has a claim in each queue and each scope": func(r *rig) {
		for _, place := range [][2]string{{"payments", ""}, {"refunds", ""}, {"payments", "other"}} {
			r.queue.Name, r.config.Scope = place[0], place[1]
			stop := r.start(r.effect)
			r.send("7")
			r.wantAcks(1)
			stop()
		}
		r.wantEffects("7", "7", "7")
	},

	"the key $id stops a redelivery, and not a second send": func(r *rig) {
		r.message.Key, r.queue.KeyedByID = nil, true
		r.failing("after Complete", 1)
		r.start(r.effect)
		r.send("1")
		r.wantRetry(1, 30*time.Second)
		r.wantAcks(1)
		r.wantEffects("1")
		r.send("1")
		r.wantAcks(1)
		r.wantEffects("1", "1")
	},

	"keep_claims forgets a key": func(r *rig) {
		r.settings.KeepClaims = 100 * time.Millisecond
		r.start(r.effect)
		r.send("1")
		r.wantAcks(1)
		r.eventually(func() bool { return r.claim("1").State == driver.Unclaimed })
	},
}

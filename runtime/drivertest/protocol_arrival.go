package drivertest

import (
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/wire"
)

// useTags makes the queue a tagged one, on which a charge has "type": "charge".
func (f *fixture) useTags() {
	f.queue.Discriminator = "type"
	f.queue.Tags = map[string][]string{"Charge": {"charge"}}
}

// loseDeliveries delivers the queue's only message n times without recording a result in the store, as a consumer
// that keeps crashing would. It returns the last delivery.
func (f *fixture) loseDeliveries(n int) (last *driver.Message) {
	sub := f.subscribe(f.config.Lease)
	for range n {
		last = f.fetch(sub)
		f.settle(sub, last, driver.Retry, 0)
	}
	f.noError(sub.Close())
	return last
}

// spendAttempts makes the queue's only message look as if it had crashed its process n times. The last run is
// recorded as alone, so the runtime counts all n crashes against the message.
func (f *fixture) spendAttempts(n int) {
	msg := f.loseDeliveries(n)
	if log, ok := f.store.(driver.AttemptLog); ok {
		record := driver.Attempts{Delivery: n, Interruptions: n - 1, Running: true, Alone: true}
		f.noError(log.RecordAttempts(f.ctx, f.config.Scope, f.queue.Name, msg.ID, record))
	}
}

// arrivalTests follow the table "When a message arrives" in docs/guarantees.md.
var arrivalTests = testGroup{
	"an invalid body is a dead letter at once, byte for byte": func(f *fixture) {
		stop := f.start(f.writeEffect)
		for _, body := range []string{
			"",
			"{",
			"null",
			"\x00\xff",
			`{"order": "1"}`,
			`{"order": "1", "amount": null}`,
			`{"order": "", "amount": 1}`,
			`{"order": "\u0000", "amount": "9007199254740993"}`,
			`{"order": "1", "amount": "x", "currency": "XXX"}`,
		} {
			if f.brokerRefuses(body) {
				continue
			}
			f.sendRaw(body)

			d := f.wantDeadLetter(runtime.ReasonInvalid, 1)
			f.equal("the dead letter's body", string(d.Body), body)
			f.equal("the dead letter's queue", d.Queue, "payments")
			f.equal("the dead letter's key", d.Key, "")
			f.assert(d.LastError != "", "the dead letter has no LastError")
			f.assert(d.ID != "", "the dead letter has no ID")
			f.assert(d.MessageID != "", "the dead letter has no MessageID")
			f.assert(isRecent(d.SentAt), "the dead letter's SentAt is %v, want the time of the send", d.SentAt)
			f.assert(isRecent(d.FailedAt), "the dead letter's FailedAt is %v, want about now", d.FailedAt)
		}

		stop()
		f.wantNoDeadLetter()
		f.wantCalls(0)
	},

	"an unknown tag or enum value is a failed attempt": func(f *fixture) {
		f.useTags()
		f.start(f.writeEffect)
		for _, body := range []string{
			`{"type": "refund"}`,
			`{"type": "charge", "order": "1", "amount": 1, "currency": "XXX"}`,
		} {
			f.sendRaw(body)
			f.wantRetry(1, 30*time.Second)
			f.wantRetry(2, time.Minute)
			f.wantDeadLetter(runtime.ReasonExhausted, 3)
		}
		f.wantCalls(0)
	},

	"an unknown tag can be ignored, but not a missing one": func(f *fixture) {
		f.useTags()
		f.settings.IgnoreUnknownTags = true
		stop := f.start(f.writeEffect)

		f.sendRaw(`{"type": "refund"}`)
		f.wantAcks(1)

		f.sendRaw(`{"order": "1", "amount": 1}`)
		f.wantDeadLetter(runtime.ReasonInvalid, 1)

		stop()
		f.wantNoDeadLetter()
	},

	"a running key with other values is a conflict": func(f *fixture) {
		f.acquire("1")
		f.start(f.writeEffect)
		f.sendRaw(`{"order": "1", "amount": 2}`)
		f.wantDeadLetter(runtime.ReasonConflict, 1)
	},

	"fingerprints of other fields are not compared": func(f *fixture) {
		f.markDone(f.bid("1", "t"))
		f.message.MustMatch = []wire.Path{{"amount"}, {"currency"}}

		stop := f.start(f.writeEffect)
		f.sendRaw(`{"order": "1", "amount": 2}`)
		f.wantAcks(1)
		stop()
		f.wantNoDeadLetter()
	},

	"past the last attempt, a done key is acked": func(f *fixture) {
		f.send("1")
		f.spendAttempts(3)
		f.markDone(f.bid("1", "t"))

		stop := f.start(f.writeEffect)
		f.wantAcks(1)
		stop()
		f.wantNoDeadLetter()
	},

	"past the last attempt, a running key is still waited for": func(f *fixture) {
		f.send("1")
		f.spendAttempts(3)

		held := f.acquire("1")
		lookedUp := f.whenCalled("after Lookup", 2)
		stop := f.start(f.writeEffect)
		await(f, "the runtime to look up the running key twice", lookedUp)

		f.markDone(held)

		f.wantAcks(1)
		stop()
		f.wantNoDeadLetter()
		f.wantCalls(0)
	},

	"under hold, an expired claim is in doubt": func(f *fixture) {
		f.external = true
		f.settings.HoldInDoubt = true
		f.expireLease(f.acquire("1"))

		f.start(f.writeEffect)
		f.send("1")
		f.equal("the dead letter's key", f.wantDeadLetter(runtime.ReasonInDoubt, 1).Key, "payments:1")
		f.wantState("1", driver.Running)
		f.wantCalls(0)
	},
}

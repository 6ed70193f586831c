package drivertest

import (
	"context"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

var brokerTests = map[string]func(*rig){
	"bodies arrive byte for byte": func(r *rig) {
		sub := r.subscribe(time.Hour)
		for _, body := range []string{`{"id": 9007199254740993}`, " {}\n", "", "\x00\xff", strings.Repeat("é", 63_500)} {
			if r.refuses(body) {
				continue
			}
			r.sendRaw(body)
			msg := r.fetch(sub)
			r.equal("the body and attempt", []any{string(msg.Body), msg.Attempt}, []any{body, 1})
			r.equal("whether it has a recent timestamp", time.Since(msg.Timestamp).Abs() < 10*time.Minute, true)
			r.settle(sub, msg, driver.Ack, 0)
		}
	},

	"ids differ, also after the queue was empty": func(r *rig) {
		sub, seen := r.subscribe(time.Hour), map[string]bool{"": true}
		for range 3 {
			r.send("1")
			msg := r.fetch(sub)
			r.equal("whether the id is empty or used", seen[msg.ID], false)
			seen[msg.ID] = true
			r.settle(sub, msg, driver.Ack, 0)
		}
	},

	"a retry keeps the id and counts the attempt": func(r *rig) {
		sub := r.subscribe(time.Hour)
		r.send("1")
		msg := r.fetch(sub)
		for attempt := 2; attempt <= 12; attempt++ {
			r.settle(sub, msg, driver.Retry, 0)
			again := r.fetch(sub)
			r.equal("the id and attempt", []any{again.ID, again.Attempt}, []any{msg.ID, attempt})
			msg = again
		}
	},

	"a retry waits for its delay": func(r *rig) {
		sub := r.subscribe(time.Hour)
		r.sendRaw("late")
		r.settle(sub, r.fetch(sub), driver.Retry, time.Hour)
		r.sendRaw("soon")
		msg, start := r.fetch(sub), time.Now()
		r.equal("the next message", string(msg.Body), "soon")
		r.settle(sub, msg, driver.Retry, time.Second)
		r.equal("the next message", string(r.fetch(sub).Body), "soon")
		r.equal("whether it came early", time.Since(start) < 990*time.Millisecond, false)
	},

	"a delayed send waits": func(r *rig) {
		r.run() // relays, where a delay has to wait in the outbox
		sub, start := r.subscribe(time.Hour), time.Now()
		tx := must(r.SQL.BeginTxx(r.ctx, nil))(r)
		for body, delay := range map[string]time.Duration{"late": time.Hour, "soon": time.Second} {
			r.ok(runtime.SendRaw(r.ctx, r.config.Sender(tx), r.queue, []byte(body), []runtime.SendOption{runtime.Delay(delay)}))
		}
		r.ok(tx.Commit())
		r.equal("the next message", string(r.fetch(sub).Body), "soon")
		r.equal("whether it came early", time.Since(start) < 990*time.Millisecond, false)
	},

	"a direct delay is kept or refused": func(r *rig) {
		sub, start := r.subscribe(time.Hour), time.Now()
		err := runtime.SendRaw(r.ctx, r.Broker, r.queue, []byte("soon"), []runtime.SendOption{runtime.Delay(time.Second)})
		if err != nil {
			r.equal("whether the refusal names the delay", strings.Contains(err.Error(), "delay"), true)
			return
		}
		r.fetch(sub)
		r.equal("whether it came early", time.Since(start) < 990*time.Millisecond, false)
	},

	"an unsettled message comes back, and an acked one does not": func(r *rig) {
		sub := r.subscribe(time.Second)
		r.sendRaw("acked")
		r.settle(sub, r.fetch(sub), driver.Ack, 0)
		r.sendRaw("forgotten")
		for r.fetch(sub).Attempt < 2 {
		}
		r.equal("the next message", string(r.fetch(sub).Body), "forgotten")
	},

	"a free hand-back spends no attempt, and a stale settlement changes nothing": func(r *rig) {
		sub := r.subscribe(time.Hour)
		r.send("1")
		stale := r.fetch(sub)
		r.settle(sub, stale, driver.HandBack, 0)
		msg := r.fetch(sub)
		if !stale.FreeHandBack {
			return
		}
		r.equal("the attempt", msg.Attempt, 1)
		r.settle(sub, stale, driver.HandBack, 0)
		r.settle(sub, stale, driver.Ack, 0)
		r.settle(sub, msg, driver.Retry, 0)
		r.equal("the attempt", r.fetch(sub).Attempt, 2)
	},

	"queues are apart, and a fetch ends with its context": func(r *rig) {
		r.send("1")
		r.queue.Name = "payments-2"
		ctx, cancel := context.WithTimeout(r.ctx, 200*time.Millisecond)
		defer cancel()
		msgs, err := r.subscribe(time.Hour).Fetch(ctx, 10)
		r.equal("the messages fetched, and whether there was an error", []any{len(msgs), err != nil}, []any{0, true})
	},

	"new messages flow while thousands back off": func(r *rig) {
		const waiting = 5000
		sub := r.subscribe(time.Hour)
		r.send(numbered(waiting)...)
		ctx, cancel := context.WithTimeout(r.ctx, hung)
		defer cancel()
		for n := 0; n < waiting; {
			var retries []driver.Settlement
			for _, msg := range must(sub.Fetch(ctx, 100))(r) {
				retries = append(retries, driver.Settlement{Message: msg, Action: driver.Retry, Delay: time.Hour})
			}
			r.ok(sub.Settle(ctx, retries))
			n += len(retries)
		}
		r.sendRaw("new")
		r.equal("the next message", string(r.fetch(sub).Body), "new")
	},
}

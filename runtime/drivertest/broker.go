package drivertest

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// trace is a header, as package otelqgen would set it.
func trace() map[string]string {
	return map[string]string{
		"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
		"tracestate":  "Vendor=Value",
	}
}

// brokerTests hold a [driver.Broker] to carrying what it is given.
var brokerTests = map[string]func(*rig){
	"bodies arrive byte for byte": func(r *rig) {
		sub := r.subscribe(time.Hour)
		for _, body := range []string{`{"id": 9007199254740993}`, " {}\n", "", "\x00\xff", strings.Repeat("é", 63_500)} {
			if r.refuses(body) {
				continue
			}
			r.sendRaw(body)
			msg := r.fetch(sub)
			r.equal("the body", string(msg.Body), body)
			r.equal("the attempt of a first delivery", msg.Attempt, 1)
			r.assert(isRecent(msg.Timestamp), "the timestamp %v is not the time of the send", msg.Timestamp)
			r.assert(!msg.Dead, "a first delivery is marked as Dead")
			r.settle(sub, msg, driver.Ack, 0)
		}
	},

	"all of a send that succeeds arrives, up to the largest batch": func(r *rig) {
		var bodies []string
		for i := range driver.MaxBatchCount {
			bodies = append(bodies, fmt.Sprintf("%-*d", driver.MaxBatchBytes/driver.MaxBatchCount, i))
		}
		r.put(bodies...) // before there is a consumer
		sub, ids := r.subscribe(time.Hour), map[string]bool{}
		for _, msg := range r.receive(sub, bodies...) {
			ids[msg.ID] = true
		}
		r.equal("the number of different ids", len(ids), len(bodies))

		if r.Broker.Send(r.endedContext(), r.driverQueue(), outgoing("cancelled")) == nil {
			r.next(sub, "cancelled")
		}
	},

	"ids differ, also after the queue was empty": func(r *rig) {
		sub, seen := r.subscribe(time.Hour), map[string]bool{"": true}
		for range 3 {
			r.put("the same body")
			msg := r.fetch(sub)
			r.assert(!seen[msg.ID], "the id %q is empty, or that of another message", msg.ID)
			seen[msg.ID] = true
			r.settle(sub, msg, driver.Ack, 0)
		}
	},

	"a relayed message keeps its id": func(r *rig) {
		if _, anonymous := r.Broker.(driver.Anonymous); anonymous {
			r.notApplicable("the broker is a driver.Anonymous")
		}
		sub := r.subscribe(time.Hour)
		for _, body := range []string{"relayed", "redriven"} { // a redrive sends an id for the second time
			r.ok(r.Broker.Send(r.ctx, r.driverQueue(), []driver.Outgoing{{ID: "Relayed-1", Body: []byte(body)}}))
			msg := r.next(sub, body)
			r.equal("the id", msg.ID, "Relayed-1")
			r.settle(sub, msg, driver.Ack, 0)
		}
	},

	"a header is kept or dropped, and never costs the message": func(r *rig) {
		sub, large := r.subscribe(time.Hour), strings.Repeat("x", r.queue.MaxMessageSize)
		batch := outgoing("small", large, "without")
		batch[0].Header, batch[1].Header = trace(), trace()
		r.ok(r.Broker.Send(r.ctx, r.driverQueue(), batch))
		got := r.receive(sub, "small", large, "without")
		r.equal("the trace of a message that was sent without one", got["without"].Header["traceparent"], "")
		kept := false
		for name, value := range got["small"].Header {
			if want, sent := trace()[strings.ToLower(name)]; sent {
				r.equal("a header", name+": "+value, strings.ToLower(name)+": "+want)
				kept = true
			}
		}
		if !kept {
			r.notApplicable("the broker drops headers")
		}
	},

	"a delayed send waits": func(r *rig) {
		r.run() // relays, where a delay has to wait in the outbox
		sub, start := r.subscribe(time.Hour), time.Now()
		tx := must(r.SQL.BeginTxx(r.ctx, nil))(r)
		for body, delay := range map[string]time.Duration{"late": time.Hour, "soon": time.Second} {
			options := []runtime.SendOption{runtime.Delay(delay)}
			r.ok(runtime.SendRaw(r.ctx, r.config.Sender(tx), r.queue, []byte(body), options))
		}
		r.ok(tx.Commit())
		r.next(sub, "soon")
		r.notEarly("the message", start, time.Second)
	},

	"a direct delay is kept or refused": func(r *rig) {
		sub, start := r.subscribe(time.Hour), time.Now()
		const delay = 1200 * time.Millisecond // a broker that counts in seconds must round it up
		for _, m := range []driver.Outgoing{
			{Body: []byte("late"), Delay: 30 * time.Minute}, {Body: []byte("soon"), Delay: delay},
		} {
			if err := r.Broker.Send(r.ctx, r.driverQueue(), []driver.Outgoing{m}); err != nil {
				r.assert(strings.Contains(err.Error(), "delay"), "the refusal does not name the delay: %v", err)
				r.notApplicable("the broker refuses a delay")
			}
		}
		r.next(sub, "soon")
		r.notEarly("the message", start, delay)
	},

	"queues are apart, and a fetch ends with its context": func(r *rig) {
		r.put("for the first queue")
		r.queue.Name = "payments-2"
		sub := r.subscribe(time.Hour)
		ctx, cancel := context.WithTimeout(r.ctx, 2*headStart)
		defer cancel()
		msgs, err := begin("Fetch", func() ([]*driver.Message, error) { return sub.Fetch(ctx, 10) }).result(r)
		r.equal("the number of messages from an empty queue", len(msgs), 0)
		r.assert(err != nil, "Fetch returned neither a message nor an error")
		deadline, _ := ctx.Deadline()
		r.assert(time.Until(deadline) < 10*time.Millisecond, "Fetch did not wait for a message: %v", err)

		// Neither that fetch nor the next may leave a message leased to nobody.
		r.put("after the fetch")
		time.Sleep(headStart)
		if msgs, err = sub.Fetch(r.endedContext(), 10); err != nil {
			msgs = r.fetchUpTo(sub, 10)
		}
		r.equal("the number of messages", len(msgs), 1)
		r.equal("the attempt after a fetch that ended", msgs[0].Attempt, 1)
	},

	"new messages flow while thousands back off": func(r *rig) {
		const waiting = 5000
		sub := r.subscribe(time.Hour)
		r.send(numbered(waiting)...)
		for n := 0; n < waiting; {
			var retries []driver.Settlement
			for _, msg := range r.fetchUpTo(sub, driver.MaxBatchCount) {
				retries = append(retries, driver.Settlement{Message: msg, Action: driver.Retry, Delay: time.Hour})
			}
			r.ok(sub.Settle(r.ctx, retries))
			n += len(retries)
		}
		r.wantNothingDue(sub)
	},
}

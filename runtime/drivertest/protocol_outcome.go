package drivertest

import (
	"context"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// outcomeTests check that a handler that fails or is slow affects only its own message.
var outcomeTests = testGroup{
	"a failure does not touch its neighbours": func(f *fixture) {
		f.settings.MaxRetries = 0
		f.send(numbered(10)...)
		f.start(func(c call) error {
			err := f.writeEffect(c)
			if err == nil && c.msg.Order == "9" {
				return errInjected
			}
			return err
		})
		f.wantAcks(10)
		f.equal("the dead letter's key", f.nextDeadLetter().Key, "payments:9")
		f.wantCalls(10)
		f.wantEffects(numbered(9)...)
	},

	"a handler that ignores its timeout loses its transaction": func(f *fixture) {
		f.settings.Timeout = 50 * time.Millisecond
		f.settings.MaxRetries = 0
		proceed := make(chan struct{})
		late := make(chan error)
		f.start(func(c call) error {
			_ = insertEffect(context.Background(), c.tx, "early")
			<-proceed
			late <- insertEffect(context.Background(), c.tx, "late")
			return nil
		})
		f.send("1")
		f.wantDeadLetter(runtime.ReasonExhausted, 1)

		close(proceed)
		lateErr := await(f, "the handler's late write", late)
		f.assert(lateErr != nil, "a write succeeded after the handler had lost its transaction")
		f.wantState("1", driver.Unclaimed)
		f.wantEffects()
	},

	"messages keep their leases while they wait in a batch": func(f *fixture) {
		f.external = true
		f.config.Workers = 1
		f.config.Lease = shortLease
		f.send(numbered(10)...)

		// The first handler blocks until the batch's first lease is over. A second consumer would then get any
		// message whose lease was not extended.
		outlasted := f.whenCalled("after Extend", 5)
		started := make(chan struct{}, 10)
		handle := func(c call) error {
			started <- struct{}{}
			<-outlasted
			return f.writeEffect(c)
		}
		f.start(handle)
		await(f, "the handler to start", started)
		f.start(handle)

		for range 10 {
			s := f.nextSettlement()
			f.equal("the action of the next settlement", s.Action, driver.Ack)
			f.equal("the Attempt of a message whose lease was extended", s.Message.Attempt, 1)
		}
		f.wantCalls(10)
	},
}

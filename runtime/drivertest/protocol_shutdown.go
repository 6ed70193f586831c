package drivertest

import (
	"time"

	"github.com/qgen-go/qgen/runtime"
)

// shutdownTests check what happens to messages when the context of runtime.Run ends.
var shutdownTests = testGroup{
	"what has not started is handed back": func(f *fixture) {
		f.config.Workers = 1
		f.send(numbered(5)...)
		started := make(chan struct{})
		proceed := make(chan struct{})
		cancel, done := f.startCancelable(func(c call) error {
			close(started)
			<-proceed
			return f.writeEffect(c)
		})
		await(f, "the handler to start", started)
		cancel()
		close(proceed)
		await(f, "Run to return", done)
		f.wantCalls(1)

		// The lease is far from over, so the other messages can only come again if they were handed back.
		f.start(f.writeEffect)
		f.wantAcks(5)
		f.wantEffects(numbered(5)...)
	},

	"a hold handler that has to be cancelled is in doubt": func(f *fixture) {
		f.external = true
		f.settings.HoldInDoubt = true
		f.config.ShutdownGrace = time.Millisecond
		started := make(chan struct{})
		stop := f.start(func(c call) error {
			close(started)
			<-c.ctx.Done()
			return c.ctx.Err()
		})
		f.send("1")
		await(f, "the handler to start", started)
		stop()

		f.start(f.writeEffect) // sends the alert, for which the grace period was too short
		f.wantDeadLetter(runtime.ReasonInDoubt, 1)
	},
}

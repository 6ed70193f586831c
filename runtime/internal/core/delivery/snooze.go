package delivery

import (
	"log/slog"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/errtext"
	"github.com/qgen-go/qgen/runtime/internal/core/inbox"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

// snooze has a message whose handler has run delivered again, without spending an attempt. Unless its broker keeps
// it for free, it waits in the inbox. If there is none, or it refuses the message, that is handed back all the same.
func (d *Delivery) snooze(decision protocol.Decision) driver.Settlement {
	var outcome driver.Outcome
	switch decision.Action {
	case protocol.Throttled:
		outcome = driver.OutcomeThrottled
		d.log(slog.LevelDebug, "a handler was throttled",
			"retry_in", decision.Delay, "error", errtext.Of(decision.Cause))
	case protocol.RetryFree:
		outcome = driver.OutcomeRetry
		d.log(slog.LevelWarn, "a handler failed, and spent no attempt",
			"retry_in", decision.Delay, "error", errtext.Of(decision.Cause))
	default:
		outcome = driver.OutcomeSnoozed
		d.log(slog.LevelDebug, "snoozed a message", "retry_in", decision.Delay)
	}

	p := d.processor
	wait := inbox.Wait{Message: d.msg, Next: decision.Next, Delay: decision.Delay}
	if !d.msg.FreeHandBack && p.Snoozer != nil {
		d.recorder.End(p.Phases.Final, true) // From here on, nothing may record that the handler is running.
		if p.Snoozer.Keep(wait) {
			// If the process dies before this ack, the message waits in both places.
			return d.end(outcome, decision.Cause, driver.Settlement{Action: driver.Ack, Delay: decision.Delay})
		}
	}
	d.recorder.Snooze(p.Phases.Final, decision.Next)
	return d.end(outcome, decision.Cause, driver.Settlement{Action: driver.HandBack, Delay: decision.Delay})
}

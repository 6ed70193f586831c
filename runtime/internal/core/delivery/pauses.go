package delivery

import (
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/protocol"
)

// onHandlerEnd tells the queue's pauses how the handler has ended, and then asks the protocol what to do. The
// order matters: a failure spends no attempt if the breaker takes it for an outage.
func (d *Delivery) onHandlerEnd(result protocol.Result) protocol.Decision {
	policy, facts := d.processor.Policy, d.facts()
	facts.FreeFailure = d.permit.HandlerEnded(d.job.Key, result, policy.IsLastAttempt(facts))
	return policy.OnHandlerEnd(facts, result)
}

// KeyOf returns the key of a message, or "" if its body cannot be decoded. A breaker chooses its probe by that.
func (p *Processor) KeyOf(msg *driver.Message) string {
	job, err := p.Decode(msg.Body, msg.ID)
	if err != nil {
		return ""
	}
	return job.Key
}

package cflimits

import (
	"cmp"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Cloudflare counts a queue's retention from the send, so a delay uses up part of it.

// CertainRetention returns the retention that a queue has on every plan, for a sender that cannot read its settings.
func CertainRetention(q driver.Queue) time.Duration {
	return min(cmp.Or(q.Retention, DefaultRetention), FreeRetention)
}

// DelayLimit returns the longest delay that leaves half of a queue's retention for the attempts of a message.
func DelayLimit(retention time.Duration) time.Duration { return min(retention/2, driver.MaxDelay) }

// CheckDelays returns an error that is marked [driver.ErrRejected] if a message would expire before it is due. A
// retention of zero is unknown, and allows any delay.
func CheckDelays(retention time.Duration, batch []driver.Outgoing) error {
	for _, m := range batch {
		if retention > 0 && m.Delay >= retention {
			err := fmt.Errorf("the delay is %v, and the queue deletes a message after %v; "+
				"send through a runtime.Config that has a Store, and it waits in the outbox", m.Delay, retention)
			return driver.Mark(err, driver.ErrRejected)
		}
	}
	return nil
}

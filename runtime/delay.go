package runtime

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// Delay keeps a message from its consumer for d. A delay that is not above zero is none.
//
// Through a store, a [Config] that has one, or a transaction, d may be up to 366 days. What the broker cannot hold
// waits in the store's outbox, until [Run] relays it. To a bare broker the limit is 24 hours, or less if the
// queue's retention is short. A queue with order_by refuses a delay, as does a topic that has one.
//
// Of several options Delay and [At], the last counts.
func Delay(d time.Duration) SendOption {
	return func(o *sendOptions) { o.due = due{delay: max(d, 0)} }
}

// At keeps a message from its consumer until t. It has the limits of [Delay]. A time that has passed is no delay,
// and neither is the zero time.
//
// The store compares t with its own clock, so the sender's clock may be wrong. For that reason a [Config] sends such
// a message through its outbox, however near t is. Only a send to a bare broker reads the sender's clock.
func At(t time.Time) SendOption {
	return func(o *sendOptions) { o.due = due{at: t.Round(0)} }
}

// A due says when the messages of a send become due. At most one of its fields is set.
type due struct {
	delay time.Duration
	at    time.Time
}

func (d due) isSet() bool { return d.delay > 0 || !d.at.IsZero() }

// fitsBroker reports whether a broker can hold a message for q until it is due.
func (d due) fitsBroker(ctx context.Context, broker driver.Broker, q driver.Queue) bool {
	if !d.at.IsZero() || d.delay > driver.MaxDelay || q.Retention > 0 && d.delay >= q.Retention {
		return false
	}
	limiter, ok := broker.(driver.DelayLimiter)
	return !ok || d.delay <= limiter.DelayLimit(ctx, q)
}

// forDestination returns d in the form that a destination takes, or an error if that cannot wait so long.
func (d due) forDestination(to destination) (due, error) {
	if !to.keepsLongDelays && !d.at.IsZero() {
		d = due{delay: max(time.Until(d.at), 0)}
	}
	switch {
	case d.delay > driver.MaxLongDelay:
		return d, fmt.Errorf("the delay is %v, and the limit is 366 days", d.delay.Round(time.Second))
	case d.delay <= driver.MaxDelay || to.keepsLongDelays:
		return d, nil
	}
	return d, fmt.Errorf("the delay is %v, and the limit is 24h; %s", d.delay, to.adviceForLongDelay())
}

// adviceForLongDelay says how to send a message that must wait longer than the destination can hold it.
func (to destination) adviceForLongDelay() string {
	switch {
	case to.outboxRefusal != nil:
		return "a longer one must wait in the outbox, but " + to.outboxRefusal.Error()
	case to.isStore:
		return "this store does not implement driver.DelayKeeper; " + upgradeStore
	}
	return "for up to a year, " + sendThroughStore
}

// checkHoldsDelays returns an error unless a delayed message for q can wait in the outbox of c.
func (c Config) checkHoldsDelays(q driver.Queue) error {
	_, keepsLongDelays := c.Store.(driver.DelayKeeper)
	_, isAtomic := c.Store.(driver.AtomicOutbox)
	if !keepsLongDelays || !isAtomic {
		return fmt.Errorf("the store, a %T, does not implement driver.DelayKeeper and driver.AtomicOutbox; %s",
			c.Store, upgradeStore)
	}
	if c.route().Check(q) != nil {
		return errors.New("the queue has the key $id, and this broker would give each relayed copy a new id; " +
			"key it by its fields")
	}
	return nil
}

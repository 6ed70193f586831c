package drivertest_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

var subscriptionFaults = contract{
	"Ack removes the message from its queue.": {
		{"never acks", "subscription/an unsettled", `unexpected message came: "acked"`, ignoreAction(driver.Ack)},
		{"retries in place of an ack", "subscription/each settlement", `unexpected message came: "ack"`,
			replaceAction(driver.Ack, driver.Retry)},
	},
	"deliver the message again after the delay, as the next attempt": {
		{"hands back in place of a retry", "subscription/a message is retried", "the attempt after a retry",
			replaceAction(driver.Retry, driver.HandBack)},
		{"acks in place of a retry", "subscription/each settlement", "no message came",
			replaceAction(driver.Retry, driver.Ack)},
		{"leaves a retry to the lease", "subscription/each settlement", "no message came", ignoreAction(driver.Retry)},
		{"retries at once", "subscription/each settlement", `unexpected message came: "late retry"`,
			editDelay(driver.Retry, func(time.Duration) time.Duration { return 0 })},
		{"cuts the delay of a retry to whole seconds", "subscription/each settlement", "the retry came early",
			editDelay(driver.Retry, func(d time.Duration) time.Duration { return d.Truncate(time.Second) })},
	},
	"deliver the message again after the delay, as the same attempt if it can": {
		{"acks in place of a hand-back", "subscription/a hand-back keeps", "no message came",
			replaceAction(driver.HandBack, driver.Ack)},
		{"hands back at once", "subscription/each settlement", `unexpected message came: "late hand-back"`,
			editDelay(driver.HandBack, func(time.Duration) time.Duration { return 0 })},
	},
	"A Settlement ends one delivery.": {
		{"gives a whole call the first delay", "subscription/each settlement", "no message came", func(a *adapter) {
			a.settle = func(c ctx, s driver.Subscription, all []driver.Settlement) error {
				return s.Settle(c, edited(all, func(each *driver.Settlement) { each.Delay = all[0].Delay }))
			}
		}},
		{"lets a stale ack end a later delivery", "subscription/a free hand-back", "no message came", func(a *adapter) {
			a.settle = func(c ctx, s driver.Subscription, all []driver.Settlement) error {
				if all[0].Action == driver.Ack {
					_, _ = a.exec("DELETE FROM qgen_messages WHERE id = ?", all[0].Message.ID)
				}
				return s.Settle(c, all)
			}
		}},
	},
	"Settle must therefore not fail for a delivery that was settled before, or that the broker has forgotten.": {
		{"fails a repeated settlement", "subscription/a hand-back keeps", errBroken.Error(), func(a *adapter) {
			var settled set
			refuseSettlement(func(s driver.Settlement) bool { return settled.repeats(s.Message) })(a)
		}},
	},
	"the runtime calls it again with all of the settlements or with some of them": {
		{"stops at an ack that it has seen before", "subscription/a hand-back keeps", "no message came",
			func(a *adapter) {
				var settled set
				a.settle = func(c ctx, s driver.Subscription, all []driver.Settlement) error {
					if settled.repeats(all[0].Message) && all[0].Action == driver.Ack {
						return nil
					}
					return s.Settle(c, all)
				}
			}},
	},
	"It must never drop a message because of the number of its attempts": {
		{"drops a message after MaxRetries", "subscription/a message is retried", "no message came", dropAfter(3)},
		{"drops a message after 100 deliveries", "subscription/a message is retried", "no message came",
			dropAfter(100)},
	},
	"Fetch waits until a message is available.": {
		{"returns nothing from an empty queue", "broker/queues are apart", "neither a message nor an error",
			func(a *adapter) { a.fetch = a.poll }},
		{"fails on an empty queue", "broker/queues are apart", "did not wait", func(a *adapter) {
			a.fetch = func(c ctx, s driver.Subscription, limit int) (messages, error) {
				if msgs, err := a.poll(c, s, limit); len(msgs) > 0 || err != nil {
					return msgs, err
				}
				return nil, errBroken
			}
		}},
	},
	"It leases and returns between one and limit messages": {
		{"returns more than the limit", "subscription/a fetch keeps", "4 messages for a limit of 3", func(a *adapter) {
			a.fetch = func(c ctx, s driver.Subscription, limit int) (messages, error) { return s.Fetch(c, limit+1) }
		}},
		{"leases more than it returns", "subscription/a fetch keeps", "no message came", func(a *adapter) {
			a.fetch = func(c ctx, s driver.Subscription, limit int) (messages, error) {
				msgs, err := s.Fetch(c, limit+1)
				return msgs[:min(len(msgs), limit)], err
			}
		}},
	},
	"must not wait to fill the batch": {
		{"waits for a full batch", "subscription/a fetch keeps", "no message came", func(a *adapter) {
			a.fetch = func(c ctx, s driver.Subscription, limit int) (all messages, _ error) {
				for len(all) < limit && c.Err() == nil {
					msgs, _ := s.Fetch(c, limit-len(all))
					all = append(all, msgs...)
				}
				return all, nil
			}
		}},
	},
	"If ctx ends first, Fetch must return the messages that it has already leased, or an error if there are none.": {
		{"ignores the context of a fetch", "broker/queues are apart", "Fetch did not return", func(a *adapter) {
			a.fetch = func(_ ctx, s driver.Subscription, limit int) (messages, error) {
				return s.Fetch(a.t.Context(), limit)
			}
		}},
		{"drops what it leased as the context ended", "broker/queues are apart", "no message came", func(a *adapter) {
			a.fetch = func(c ctx, s driver.Subscription, limit int) (messages, error) {
				if c.Err() != nil {
					_, _ = a.poll(context.WithoutCancel(c), s, limit)
				}
				return s.Fetch(c, limit)
			}
		}},
		{"leaves a request open after a fetch", "broker/queues are apart", "no message came", func(a *adapter) {
			a.fetch = func(c ctx, s driver.Subscription, limit int) (messages, error) {
				msgs, err := s.Fetch(c, limit)
				if err != nil {
					go func() { _, _ = s.Fetch(a.t.Context(), limit) }()
				}
				return msgs, err
			}
		}},
	},
	"Extend restarts the lease of each message": {
		{"ignores Extend", "subscription/an extension", "came early", func(a *adapter) {
			a.extend = func(ctx, driver.Subscription, messages) error { return nil }
		}},
		{"extends only the first message", "subscription/an extension", "came early", func(a *adapter) {
			a.extend = func(c ctx, s driver.Subscription, msgs messages) error { return s.Extend(c, msgs[:1]) }
		}},
		{"extends for ever", "subscription/an extension", "no message came", func(a *adapter) {
			a.extend = func(ctx, driver.Subscription, messages) error {
				_, err := a.exec("UPDATE qgen_messages SET due_at = 2 * due_at")
				return err
			}
		}},
	},
	"Close frees the resources that Subscribe acquired.": {
		{"removes leased messages at Close", "subscription/closing", "no message came", func(a *adapter) {
			a.close = func(driver.Subscription) error {
				_, err := a.exec("DELETE FROM qgen_messages WHERE receipt IS NOT NULL")
				return err
			}
		}},
		{"closes the broker with a subscription", "subscription/closing", "is closed", func(a *adapter) {
			a.close = func(driver.Subscription) error { return a.db.Close() }
		}},
	},
	"All methods must be safe for concurrent use.": {
		{"holds a lock while a fetch waits", "subscription/a waiting fetch", "Settle did not return", func(a *adapter) {
			var mu sync.Mutex
			a.fetch = func(c ctx, s driver.Subscription, limit int) (messages, error) {
				mu.Lock()
				defer mu.Unlock()
				return s.Fetch(c, limit)
			}
			a.settle = func(c ctx, s driver.Subscription, all []driver.Settlement) error {
				mu.Lock()
				defer mu.Unlock()
				return s.Settle(c, all)
			}
		}},
		{"fails a fetch during another", "subscription/consumers share", errBroken.Error(), func(a *adapter) {
			var fetching atomic.Int32
			a.fetch = func(c ctx, s driver.Subscription, limit int) (messages, error) {
				defer fetching.Add(-1)
				if fetching.Add(1) > 1 {
					return nil, errBroken
				}
				return s.Fetch(c, limit)
			}
		}},
	},
	"A Poller is a [Subscription] that can check for messages without waiting.": {
		{"waits in Poll", "subscription/a poll", "Poll did not return", func(a *adapter) { a.poll = a.fetch }},
	},
	"Poll is like Fetch, but returns no messages and no error if none is available.": {
		{"never polls a message", "subscription/a poll", "until Poll has returned each message", func(a *adapter) {
			a.poll = func(ctx, driver.Subscription, int) (messages, error) { return nil, nil }
		}},
		{"polls more than the limit", "subscription/a poll", "3 messages for a limit of 2", func(a *adapter) {
			poll := a.poll
			a.poll = func(c ctx, s driver.Subscription, limit int) (messages, error) { return poll(c, s, limit+1) }
		}},
		{"does not lease what it polls", "subscription/a poll", "polled within a lease",
			editConsumer(func(c *driver.Consumer) { c.Lease = 0 })},
	},
}

func editSettlement(edit func(*driver.Settlement)) func(*adapter) {
	return func(a *adapter) {
		a.settle = func(c ctx, s driver.Subscription, all []driver.Settlement) error {
			return s.Settle(c, edited(all, edit))
		}
	}
}

func replaceAction(from, to driver.Action) func(*adapter) {
	return editSettlement(func(s *driver.Settlement) {
		if s.Action == from {
			s.Action = to
		}
	})
}

func editDelay(action driver.Action, edit func(time.Duration) time.Duration) func(*adapter) {
	return editSettlement(func(s *driver.Settlement) {
		if s.Action == action {
			s.Delay = edit(s.Delay)
		}
	})
}

func dropAfter(attempts int) func(*adapter) {
	return editSettlement(func(s *driver.Settlement) {
		if s.Message.Attempt >= attempts {
			s.Action = driver.Ack
		}
	})
}

func ignoreAction(action driver.Action) func(*adapter) {
	return func(a *adapter) {
		a.settle = func(c ctx, s driver.Subscription, all []driver.Settlement) error {
			ignored := func(each driver.Settlement) bool { return each.Action == action }
			return s.Settle(c, slices.DeleteFunc(slices.Clone(all), ignored))
		}
	}
}

func refuseSettlement(refuses func(driver.Settlement) bool) func(*adapter) {
	return func(a *adapter) {
		a.settle = func(c ctx, s driver.Subscription, all []driver.Settlement) error {
			if slices.ContainsFunc(all, refuses) {
				return errBroken
			}
			return s.Settle(c, all)
		}
	}
}

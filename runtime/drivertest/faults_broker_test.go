package drivertest_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/qgen-go/qgen/runtime/driver"
)

var brokerFaults = contract{
	"every broker must accept anything within them": {
		{"refuses a batch of more than 10", "broker/all of a send", errBroken.Error(),
			refuseBatch(func(b batch) bool { return len(b) > 10 })},
		{"refuses a batch of more than 250 KB", "broker/all of a send", errBroken.Error(),
			refuseBatch(func(b batch) bool { return len(b)*len(b[0].Body) > 250_000 })},
		{"refuses to retry after more than 12 hours", "subscription/each settlement", errBroken.Error(),
			refuseSettlement(func(s driver.Settlement) bool { return s.Delay > 12*time.Hour })},
	},
	"ID is set for a relayed message, which must keep its id.": {
		{"replaces the id, and is not Anonymous", "broker/a relayed message", "the id:",
			editSent(func(m *driver.Outgoing) { m.ID = "" })},
		{"drops the second message with an id", "broker/a relayed message", "no message came", func(a *adapter) {
			var ids set
			editSent(func(m *driver.Outgoing) {
				if ids.repeats(m.ID) {
					m.Delay = time.Hour
				}
			})(a)
		}},
	},
	"If ID is empty, the broker makes one.": {
		{"makes no id", "broker/ids differ", "is empty", editFetched(func(m *driver.Message) { m.ID = "" })},
	},
	"Body must be delivered byte for byte.": {
		{"trims a body", "broker/bodies arrive", "the body:",
			editSent(func(m *driver.Outgoing) { m.Body = bytes.TrimSpace(m.Body) })},
		{"repairs UTF-8", "broker/bodies arrive", "the body:",
			editSent(func(m *driver.Outgoing) { m.Body = bytes.ToValidUTF8(m.Body, []byte("?")) })},
		{"cuts a body at 64 KB", "broker/bodies arrive", "the body:",
			editSent(func(m *driver.Outgoing) { m.Body = m.Body[:min(len(m.Body), 1<<16)] })},
	},
	"Delay is how long the message must wait before its first delivery.": {
		{"ignores a delay", "broker/a direct delay", `unexpected message came: "late"`,
			editSent(func(m *driver.Outgoing) { m.Delay = 0 })},
		{"cuts a delay to whole seconds", "broker/a direct delay", "came early",
			editSent(func(m *driver.Outgoing) { m.Delay = m.Delay.Truncate(time.Second) })},
		{"refuses a delay without saying so", "broker/a direct delay", "does not name the delay",
			refuseBatch(func(b batch) bool { return b[0].Delay > 0 })},
	},
	"Header carries the context of a trace, with names in lower case.": {
		{"changes the case of a header", "broker/a header", "name of a header", editFetched(func(m *driver.Message) {
			m.Header = map[string]string{"Traceparent": m.Header["traceparent"]}
		})},
		{"gives each message of a batch the first header", "broker/a header", "sent without one", func(a *adapter) {
			a.send = func(c ctx, q driver.Queue, b batch) error {
				return a.db.Send(c, q, edited(b, func(m *driver.Outgoing) { m.Header = b[0].Header }))
			}
		}},
	},
	"A broker that has no room for both the header and the body must drop the header.": {
		{"refuses a large body with a header", "broker/a header", errBroken.Error(), refuseBatch(func(b batch) bool {
			return slices.ContainsFunc(b, func(m driver.Outgoing) bool {
				return m.Header != nil && len(m.Body) > 100_000
			})
		})},
	},
	"Send must return nil only once every message is durable.": {
		{"drops the end of a long batch", "broker/all of a send", "no message came", func(a *adapter) {
			a.send = func(c ctx, q driver.Queue, b batch) error { return a.db.Send(c, q, b[:min(len(b), 99)]) }
		}},
		{"hides the failure of a send", "broker/all of a send", "no message came", func(a *adapter) {
			a.send = func(c ctx, q driver.Queue, b batch) error {
				_ = a.db.Send(c, q, b)
				return nil
			}
		}},
	},
	"It must deliver each message at least once": {
		{"loses what was sent before Subscribe", "broker/all of a send", "no message came", func(a *adapter) {
			a.subscribe = func(c ctx, consumer driver.Consumer) (driver.Subscription, error) {
				_, _ = a.exec("DELETE FROM qgen_messages")
				return a.db.Subscribe(c, consumer)
			}
		}},
	},
	"A Subscription delivers the messages of one queue to one consumer.": {
		{"mixes up queues with similar names", "broker/queues are apart", "from an empty queue",
			editConsumer(func(c *driver.Consumer) { c.Queue.Name, _, _ = strings.Cut(c.Queue.Name, "-") })},
	},
	"Lease is how long a fetched message must stay hidden from other fetches, unless it is extended.": {
		{"halves a lease", "subscription/an unsettled", "came early",
			editConsumer(func(c *driver.Consumer) { c.Lease /= 2 })},
		{"never ends a lease", "subscription/an unsettled", "no message came",
			editConsumer(func(c *driver.Consumer) { c.Lease = time.Hour })},
		{"does not hide a message", "subscription/consumers share", "delivered twice",
			editConsumer(func(c *driver.Consumer) { c.Lease = 0 })},
	},
	"A broker that cannot extend a lease must add Hold to Lease.": {
		{"cannot extend, and adds too little of Hold", "subscription/an extension", "came early", func(a *adapter) {
			a.extend = func(ctx, driver.Subscription, messages) error { return nil }
			editConsumer(func(c *driver.Consumer) { c.Lease += c.Hold / 20 })(a)
		}},
	},
	"ErrRejected marks an error that one of the call's messages has caused": {
		{"reports a refused body as an outage", "broker/bodies arrive", "the wrong mark", func(a *adapter) {
			a.pair.TextOnly = true
			a.send = func(c ctx, q driver.Queue, b batch) error {
				if !utf8.Valid(b[0].Body) {
					return driver.Mark(errBroken, driver.ErrUnavailable)
				}
				return a.db.Send(c, q, b)
			}
		}},
	},
}

var messageFaults = contract{
	"ID must be the same for each delivery of a message": {
		{"gives each attempt an id", "subscription/a message is retried", "the id of a later delivery",
			editFetched(func(m *driver.Message) { m.ID += fmt.Sprint(m.Attempt) })},
		{"gives each delivery an id", "subscription/an unsettled", "the id of a later delivery",
			editFetched(func(m *driver.Message) { m.ID = fmt.Sprint(m.Receipt) })},
	},
	"KeyedByID is true if the key of a message is its id, which therefore must never change.": {
		{"hands back a copy with a new id", "subscription/a hand-back keeps", "the id of a later delivery",
			withTrigger(`AFTER UPDATE OF attempts ON qgen_messages WHEN NEW.attempts < OLD.attempts
				BEGIN UPDATE qgen_messages SET id = id || 'x' WHERE seq = NEW.seq; END`)},
	},
	"must differ from the id of every other message": {
		{"makes an id of the body", "broker/ids differ", "that of another message",
			editFetched(func(m *driver.Message) { m.ID = string(m.Body) })},
		{"gives one id to a whole batch", "broker/all of a send", "different ids",
			editFetched(func(m *driver.Message) { m.ID = m.Timestamp.String() })},
	},
	"It is 1 for the first delivery.": {
		{"counts attempts from 0", "broker/bodies arrive", "the attempt of a first delivery",
			editFetched(func(m *driver.Message) { m.Attempt-- })},
	},
	"A broker counts every delivery, including one that a crash or an outage cut short.": {
		{"does not count a lease that has ended", "subscription/an unsettled", "the attempt after a lease",
			editFetched(func(m *driver.Message) { m.Attempt = 1 })},
	},
	"Timestamp is when the broker accepted this copy of the message": {
		{"has no timestamp", "broker/bodies arrive", "not the time of the send",
			editFetched(func(m *driver.Message) { m.Timestamp = time.Time{} })},
		{"stamps a message when it is fetched", "subscription/an unsettled", "the timestamp of a later delivery",
			editFetched(func(m *driver.Message) { m.Timestamp = time.Now() })},
	},
	"LastError is the [Settlement.Error] of the previous attempt, if the broker keeps it.": {
		{"keeps the first error", "subscription/the error of a retry", "the last error:",
			withTrigger(`AFTER UPDATE OF last_error ON qgen_messages WHEN OLD.last_error <> ''
				BEGIN UPDATE qgen_messages SET last_error = OLD.last_error WHERE seq = NEW.seq; END`)},
		{"has an error before any attempt", "subscription/the error of a retry", "of a first delivery",
			editFetched(func(m *driver.Message) { m.LastError += "none" })},
	},
	"The caller guarantees that it is short, valid UTF-8 without NUL.": {
		{"refuses an error that is not ASCII", "subscription/the error of a retry", errBroken.Error(),
			refuseSettlement(func(s driver.Settlement) bool {
				return len(s.Error) > utf8.RuneCountInString(s.Error)
			})},
	},
	"Dead is true if the message comes from the broker's own dead letter queue.": {
		{"calls a new message dead", "broker/bodies arrive", "marked as Dead",
			editFetched(func(m *driver.Message) { m.Dead = true })},
		{"calls a retried message dead", "subscription/a message is retried", "is Dead after 1",
			editFetched(func(m *driver.Message) { m.Dead = m.Attempt > 1 })},
	},
	"FreeHandBack is true if [HandBack] does not raise Attempt.": {
		{"counts a hand-back that it calls free", "subscription/a free hand-back", "after a free hand-back",
			replaceAction(driver.HandBack, driver.Retry)},
	},
}

func editSent(edit func(*driver.Outgoing)) func(*adapter) {
	return func(a *adapter) {
		a.send = func(c ctx, q driver.Queue, b batch) error { return a.db.Send(c, q, edited(b, edit)) }
	}
}

func refuseBatch(refuses func(batch) bool) func(*adapter) {
	return func(a *adapter) {
		a.send = func(c ctx, q driver.Queue, b batch) error {
			if refuses(b) {
				return errBroken
			}
			return a.db.Send(c, q, b)
		}
	}
}

func editConsumer(edit func(*driver.Consumer)) func(*adapter) {
	return func(a *adapter) {
		a.subscribe = func(c ctx, consumer driver.Consumer) (driver.Subscription, error) {
			edit(&consumer)
			return a.db.Subscribe(c, consumer)
		}
	}
}

func editFetched(edit func(*driver.Message)) func(*adapter) {
	return func(a *adapter) {
		a.fetch = func(c ctx, s driver.Subscription, limit int) (messages, error) {
			msgs, err := s.Fetch(c, limit)
			for _, m := range msgs {
				edit(m)
			}
			return msgs, err
		}
	}
}

package drivertest

import (
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// snoozeKeeperTests check the contract of [driver.SnoozeKeeper].
var snoozeKeeperTests = testGroup{
	"a message comes back as it was stored": func(f *fixture) {
		want := driver.Message{
			ID:        "id",
			Body:      []byte("\x00\xff"),
			Header:    map[string]string{"tenant": "north"},
			Timestamp: time.UnixMilli(1_000_000).UTC(),
			LastError: "failed",
			Attempt:   3,
		}
		f.keepSnoozed("s", "q", driver.Snoozed{Message: want}, driver.Snoozed{Message: want})

		msgs := f.pollFor(f.snoozedMessages("s", "q"))
		f.equal("the number of copies of a message that was stored twice", len(msgs), 2)
		got := msgs[0]
		f.wantSameMessage(got, &want)
		f.equal("the header", got.Header, want.Header)
		f.equal("the last error", got.LastError, want.LastError)
		f.equal("the Attempt", got.Attempt, want.Attempt)
		f.assert(got.FreeHandBack, "a message from the inbox does not have FreeHandBack")
	},

	"each inbox has its own messages, after their delays": func(f *fixture) {
		f.keepSnoozed("s", "q", snoozed("late", driver.MaxDelay), snoozed("s q", 0))
		f.keepSnoozed("S", "q", snoozed("S q", 0))
		f.keepSnoozed("s", "other", snoozed("s other", 0))

		for _, at := range [][2]string{{"s", "q"}, {"S", "q"}, {"s", "other"}} {
			var bodies []string
			for _, msg := range f.pollFor(f.snoozedMessages(at[0], at[1])) {
				bodies = append(bodies, string(msg.Body))
			}
			f.equal("the due messages of an inbox", bodies, []string{at[0] + " " + at[1]})
		}
	},

	"the look at the pauses says when an inbox is due": func(f *fixture) {
		dueIn := func(scope string) map[string]time.Duration {
			found := must(f.snoozeKeeper().Pauses(f.ctx, scope))(f)
			times := map[string]time.Duration{}
			for queue, due := range found.InboxDue {
				times[queue] = due.Sub(found.Now).Round(time.Hour)
			}
			return times
		}
		f.keepSnoozed("s", "q", snoozed("last", 5*time.Hour), snoozed("first", 0))
		f.keepSnoozed("s", "emptied", snoozed("only", 0))
		f.equal("the inboxes of another scope", dueIn("S"), map[string]time.Duration{})
		f.equal("when each inbox is due", dueIn("s"), map[string]time.Duration{"q": 0, "emptied": 0})

		inbox, emptied := f.snoozedMessages("s", "q"), f.snoozedMessages("s", "emptied")
		f.settle(inbox, f.pollFor(inbox)[0], driver.HandBack, 2*time.Hour)
		f.settle(emptied, f.pollFor(emptied)[0], driver.Ack, 0)
		f.equal("when each inbox is due after settlements", dueIn("s"), map[string]time.Duration{"q": 2 * time.Hour})
	},
}

// snoozeKeeper returns the store, or skips the test if that has no inbox for snoozed messages.
func (f *fixture) snoozeKeeper() driver.SnoozeKeeper {
	f.t.Helper()
	keeper := optional[driver.SnoozeKeeper](f, "the store", f.store)
	if err := keeper.CheckPauses(); err != nil {
		f.notApplicable("the store cannot keep snoozed messages: " + err.Error())
	}
	return keeper
}

func snoozed(body string, delay time.Duration) driver.Snoozed {
	return driver.Snoozed{
		Message: driver.Message{ID: body, Body: []byte(body), Timestamp: time.Now(), Attempt: 1},
		Delay:   delay,
	}
}

func (f *fixture) keepSnoozed(scope, queue string, batch ...driver.Snoozed) {
	f.t.Helper()
	f.noError(f.snoozeKeeper().KeepSnoozed(f.ctx, scope, driver.Queue{Name: queue, Retention: time.Hour}, batch))
}

func (f *fixture) snoozedMessages(scope, queue string) driver.PollSubscription {
	f.t.Helper()
	consumer := driver.Consumer{Queue: driver.Queue{Name: queue}, Lease: time.Hour}
	sub := f.snoozeKeeper().SubscribeToSnoozed(scope, consumer)
	f.closeAtEnd(sub, nil)
	return sub
}

// pollFor returns the first result of Poll that has any message.
func (f *fixture) pollFor(sub driver.Poller) (msgs []*driver.Message) {
	f.t.Helper()
	f.waitUntil("a snoozed message is due", func() bool {
		msgs = must(sub.Poll(f.ctx, driver.MaxBatchCount))(f)
		return len(msgs) > 0
	})
	return msgs
}

package drivertest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
)

// groupCommitTests run under group_commit. Each sends its messages first, and then calls startGroups.
var groupCommitTests = testGroup{
	"a failure costs its neighbours no attempt": func(f *fixture) {
		orders := numbered(30)
		f.send(orders...)
		f.startGroups(len(orders), func(c call) error {
			err := f.writeEffect(c)
			switch {
			case c.msg.Order == "5" && c.delivery.Attempt == 1:
				panic("planned")
			case c.msg.Order == "6":
				return runtime.Permanent(errInjected)
			case c.msg.Order != "5" && c.delivery.Attempt > 1:
				return runtime.Permanent(errors.New("another message of the group lost an attempt"))
			default:
				return err
			}
		})

		actions := map[driver.Action]int{}
		for range len(orders) + 1 {
			actions[f.nextSettlement().Action]++
		}

		f.equal("the number of acks", actions[driver.Ack], 30)
		f.equal("the number of retries", actions[driver.Retry], 1)
		f.equal("the dead letter's key", f.nextDeadLetter().Key, f.bid("6", "").Key)
		f.wantEffects(slices.Delete(orders, 6, 7)...)
	},

	"twins, a conflict and a poison message in one batch": func(f *fixture) { //nolint:misspell // a released name
		f.markDone(f.bid("done", "earlier"))
		f.send("1", "2", "1", "done", "1", "3")
		f.sendRaw(`{"order":"done","amount":2}`)
		f.sendRaw("poison")

		cancel, done := f.startGroups(8, f.writeEffect)
		f.wantAcks(8)
		cancel()
		await(f, "Run to return", done)

		reasons := []driver.Reason{f.nextDeadLetter().Reason, f.nextDeadLetter().Reason}
		slices.Sort(reasons)
		f.equal("the dead letters", reasons, []driver.Reason{runtime.ReasonConflict, runtime.ReasonInvalid})
		f.wantNoDeadLetter()
		f.wantCalls(3)
		f.wantEffects("1", "2", "3")
	},

	"a handler's savepoint undoes nobody else's work": func(f *fixture) {
		f.send(numbered(5)...)
		f.startGroups(5, func(c call) error {
			_, err := c.tx.ExecContext(c.ctx, "SAVEPOINT sp")
			if err == nil && c.msg.Order != "1" {
				_, err = c.tx.ExecContext(c.ctx, "RELEASE SAVEPOINT sp")
			}
			if c.msg.Order == "3" {
				// This handler has released its "sp". It must not be able to roll back to the "sp" of order 1.
				_, _ = c.tx.ExecContext(c.ctx, "SAVEPOINT own")
				_, _ = c.tx.ExecContext(c.ctx, "ROLLBACK TO SAVEPOINT sp")
				_, err = c.tx.ExecContext(c.ctx, "ROLLBACK TO SAVEPOINT own")
			}
			return cmp.Or(err, f.writeEffect(c))
		})
		f.wantAcks(5)
		f.wantEffects(numbered(5)...)
	},

	"a timeout in a group costs no attempt": func(f *fixture) {
		f.settings.Timeout = shortLease
		f.send("0", "1")
		var first sync.Once
		f.startGroups(2, func(c call) error {
			first.Do(func() { <-c.ctx.Done() })
			return cmp.Or(c.ctx.Err(), f.writeEffect(c))
		})
		f.wantAcks(2)
		f.wantEffects("0", "1")
	},

	"a commit's reply is lost": func(f *fixture) {
		f.failTimes("after CompleteGroup", 1)
		f.send(numbered(5)...)
		f.startGroups(5, f.writeEffect)
		f.wantAcks(5)
		f.wantCalls(5)
		f.wantEffects(numbered(5)...)
	},

	"the group cannot begin": func(f *fixture) {
		f.failTimes("CompleteGroup", 1)
		f.settings.MaxBatchSize = 5 // the second batch makes a group
		f.send(numbered(10)...)
		f.startGroups(10, f.writeEffect)
		f.wantAcks(10)
		f.wantEffects(numbered(10)...)
	},

	"groups that deadlock over the handlers' rows cost no attempt": func(f *fixture) {
		f.createAccounts()
		f.settings.MaxBatchSize = 2
		f.send("0", "1", "3", "2") // The two batches update the two accounts in opposite orders.

		var once [4]sync.Once
		var holding sync.WaitGroup
		holding.Add(2)
		f.startGroups(4, func(c call) error {
			n, _ := strconv.Atoi(c.msg.Order) // each order above is a number
			err := credit(c.ctx, c.tx, n%2)
			if n == 0 || n == 3 {
				once[n].Do(func() {
					holding.Done()
					waitAtMost(&holding, headStart)
				})
			}
			return err
		})

		// At repeatable read, two messages that run outside a group can still conflict, so allow for a retry.
		for acks := 0; acks < 4; {
			s := f.nextSettlement()
			f.assert(!strings.Contains(strings.ToLower(s.Error), "deadlock"),
				"a deadlock was blamed on a message: %s", s.Error)
			if s.Action == driver.Ack {
				acks++
			}
		}

		var counts []int
		f.noError(f.db.SelectContext(f.ctx, &counts, "SELECT n FROM accounts"))
		f.equal("the accounts", counts, []int{2, 2})
	},

	"a shutdown commits what has run, and hands back the rest": func(f *fixture) {
		f.send(numbered(5)...)
		f.config.Workers = 1
		started := make(chan struct{}, 5)
		resume := make(chan struct{})
		cancel, done := f.startGroups(5, func(c call) error {
			started <- struct{}{}
			<-resume
			return f.writeEffect(c)
		})
		await(f, "the handler to start", started)

		cancel()
		close(resume)
		await(f, "Run to return", done)
		f.wantCalls(1)

		f.start(f.writeEffect)
		f.wantAcks(5)
		f.wantEffects(numbered(5)...)
	},
}

// startGroups starts a consumer under group_commit. The argument sent is how many messages the test has sent.
//
// The runtime falls back to single transactions silently, which would let these tests pass without any group. So
// the test also fails unless some handler runs during a call of CompleteGroup.
func (f *fixture) startGroups(sent int, handle func(call) error) (cancel func(), done <-chan struct{}) {
	var open, grouped atomic.Int32
	previous := f.fault
	f.fault = func(op string) error {
		err := previous(op)
		switch {
		case op == "CompleteGroup" && err == nil:
			open.Add(1)
		case op == "after CompleteGroup":
			open.Add(-1)
		}
		return err
	}
	f.t.Cleanup(func() {
		if grouped.Load() == 0 && !f.t.Failed() {
			f.t.Error("no handler ran within CompleteGroup")
		}
	})

	broker := f.config.Broker
	defer func() { f.config.Broker = broker }()
	f.config.Broker = fullBatches{Broker: broker, sent: sent}
	return f.startCancelable(func(c call) error {
		if open.Load() > 0 {
			grouped.Add(1)
		}
		return handle(c)
	})
}

// fullBatches wraps a broker so that Fetch fills each batch, until the messages that were sent have been delivered.
// A correct broker may return one message at a time, and there would then be no group to test.
type fullBatches struct {
	driver.Broker
	sent int
}

func (b fullBatches) Subscribe(ctx context.Context, c driver.Consumer) (driver.Subscription, error) {
	sub, err := b.Broker.Subscribe(ctx, c)
	full := &fullSubscription{Subscription: sub}
	full.left.Store(int64(b.sent))
	return full, err
}

// A fullSubscription is the subscription of fullBatches.
type fullSubscription struct {
	driver.Subscription
	left atomic.Int64 // how many of the sent messages have not been fetched
}

func (s *fullSubscription) Fetch(ctx context.Context, limit int) (batch []*driver.Message, _ error) {
	for {
		msgs, err := s.Subscription.Fetch(ctx, limit-len(batch))
		if err != nil && len(batch) == 0 {
			return nil, err
		}
		batch = append(batch, msgs...)
		left := s.left.Add(-int64(len(msgs)))
		if left <= 0 || len(batch) >= limit || err != nil {
			return batch, nil
		}
	}
}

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

// groupTests run under group_commit. Each sends its messages first, and then calls startGroups.
var groupTests = map[string]func(*rig){
	"a failure costs its neighbours no attempt": func(r *rig) {
		orders := numbered(30)
		r.send(orders...)
		r.startGroups(len(orders), func(c call) error {
			switch err := r.effect(c); {
			case c.Order == "5" && c.Attempt == 1:
				panic("planned")
			case c.Order == "6":
				return runtime.Permanent(errInjected)
			case c.Order != "5" && c.Attempt > 1:
				return runtime.Permanent(errors.New("a neighbour lost an attempt"))
			default:
				return err
			}
		})
		actions := map[driver.Action]int{}
		for range len(orders) + 1 {
			actions[await(r, r.settled).Action]++
		}
		r.equal("the settlements", actions, map[driver.Action]int{driver.Ack: 30, driver.Retry: 1})
		r.equal("the dead letter's key", await(r, r.letters).Key, r.bid("6", "").Key)
		r.wantEffects(slices.Delete(orders, 6, 7)...)
	},

	"twins, a conflict and a poison message in one batch": func(r *rig) {
		r.finish(r.bid("done", "earlier"))
		r.send("1", "2", "1", "done", "1", "3")
		r.sendRaw(`{"order":"done","amount":2}`)
		r.sendRaw("poison")
		cancel, done := r.startGroups(8, r.effect)
		r.wantAcks(8)
		cancel()
		await(r, done)
		reasons := []driver.Reason{await(r, r.letters).Reason, await(r, r.letters).Reason}
		slices.Sort(reasons)
		r.equal("the dead letters", reasons, []driver.Reason{runtime.ReasonConflict, runtime.ReasonInvalid})
		r.wantNoLetter()
		r.wantCalls(3)
		r.wantEffects("1", "2", "3")
	},

	"a handler's savepoint undoes nobody else's work": func(r *rig) {
		r.send(numbered(5)...)
		r.startGroups(5, func(c call) error {
			_, err := c.tx.ExecContext(c.ctx, "SAVEPOINT sp")
			if err == nil && c.Order != "1" {
				_, err = c.tx.ExecContext(c.ctx, "RELEASE SAVEPOINT sp")
			}
			if c.Order == "3" { // there is none of its own left to go back to
				_, _ = c.tx.ExecContext(c.ctx, "SAVEPOINT own")
				_, _ = c.tx.ExecContext(c.ctx, "ROLLBACK TO SAVEPOINT sp")
				_, err = c.tx.ExecContext(c.ctx, "ROLLBACK TO SAVEPOINT own")
			}
			return cmp.Or(err, r.effect(c))
		})
		r.wantAcks(5)
		r.wantEffects(numbered(5)...)
	},

	"a timeout in a group costs no attempt": func(r *rig) {
		r.settings.Timeout = shortLease
		r.send("0", "1")
		var first sync.Once
		r.startGroups(2, func(c call) error {
			first.Do(func() { <-c.ctx.Done() })
			return cmp.Or(c.ctx.Err(), r.effect(c))
		})
		r.wantAcks(2)
		r.wantEffects("0", "1")
	},

	"a commit's reply is lost": func(r *rig) {
		r.failing("after CompleteGroup", 1)
		r.send(numbered(5)...)
		r.startGroups(5, r.effect)
		r.wantAcks(5)
		r.wantCalls(5)
		r.wantEffects(numbered(5)...)
	},

	"the group cannot begin": func(r *rig) {
		r.failing("CompleteGroup", 1)
		r.settings.MaxBatchSize = 5 // the second batch makes a group
		r.send(numbered(10)...)
		r.startGroups(10, r.effect)
		r.wantAcks(10)
		r.wantEffects(numbered(10)...)
	},

	"groups that deadlock over the handlers' rows cost no attempt": func(r *rig) {
		r.createAccounts()
		r.settings.MaxBatchSize = 2
		r.send("0", "1", "3", "2") // one batch takes the accounts in one order, and the next in the other
		var once [4]sync.Once
		var holding sync.WaitGroup
		holding.Add(2)
		r.startGroups(4, func(c call) error {
			n, _ := strconv.Atoi(c.Order) // we have just sent it
			err := credit(c.ctx, c.tx, n%2)
			if n == 0 || n == 3 {
				once[n].Do(func() {
					holding.Done()
					waitAtMost(&holding, headStart)
				})
			}
			return err
		})
		for acks := 0; acks < 4; { // at repeatable read, two that run alone can still cost one of them an attempt
			s := await(r, r.settled)
			r.assert(!strings.Contains(strings.ToLower(s.Error), "deadlock"), "a deadlock was blamed on a message")
			if s.Action == driver.Ack {
				acks++
			}
		}
		var counts []int
		r.ok(r.SQL.SelectContext(r.ctx, &counts, "SELECT n FROM accounts"))
		r.equal("the accounts", counts, []int{2, 2})
	},

	"a shutdown commits what has run, and hands back the rest": func(r *rig) {
		r.send(numbered(5)...)
		r.config.Workers = 1
		started, resume := make(chan struct{}, 5), make(chan struct{})
		cancel, done := r.startGroups(5, func(c call) error {
			started <- struct{}{}
			<-resume
			return r.effect(c)
		})
		await(r, started)
		cancel()
		close(resume)
		await(r, done)
		r.wantCalls(1)
		r.start(r.effect)
		r.wantAcks(5)
		r.wantEffects(numbered(5)...)
	},
}

// startGroups starts a consumer under group_commit, once the given number of messages have been sent.
// The runtime falls back to single transactions without a sign, so the test fails unless a handler
// runs within the store's CompleteGroup.
func (r *rig) startGroups(sent int, handle func(call) error) (cancel func(), done <-chan struct{}) {
	var open, grouped atomic.Int32
	others := r.fault
	r.fault = func(op string) error {
		err := others(op)
		switch {
		case op == "CompleteGroup" && err == nil:
			open.Add(1)
		case op == "after CompleteGroup":
			open.Add(-1)
		}
		return err
	}
	r.Cleanup(func() {
		if grouped.Load() == 0 && !r.Failed() {
			r.Error("no handler ran within CompleteGroup")
		}
	})

	broker := r.config.Broker
	defer func() { r.config.Broker = broker }()
	r.config.Broker = fullBatches{Broker: broker, sent: sent}
	return r.startWith(func(c call) error {
		if open.Load() > 0 {
			grouped.Add(1)
		}
		return handle(c)
	})
}

// fullBatches is a broker that fills each batch until it has delivered the messages that were sent.
// Any broker may return one message at a time, and there would then be no group to test.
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

type fullSubscription struct {
	driver.Subscription
	left atomic.Int64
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

package faults_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// The tests in this file check that a process which is stuck in a transaction costs no other process its leases.

// subscribe returns a subscription to the queue "orders", whose leases outlast the test.
func (s *service) subscribe() driver.Subscription {
	consumer := driver.Consumer{Queue: driver.Queue{Name: "orders"}, Lease: time.Hour}
	sub, err := s.db.Subscribe(s.t.Context(), consumer)
	ok(s.t, err)
	return sub
}

func ackOf(m *driver.Message) []driver.Settlement {
	return []driver.Settlement{{Message: m, Action: driver.Ack}}
}

func TestARenewalDoesNotWaitBehindAcksThatWaitForALock(t *testing.T) {
	onEach(t, "postgres mysql", func(t *testing.T, kind string) {
		ctx := t.Context()
		s := newService(t, kind, emptyDSN(t, kind))
		attachment, err := s.db.(driver.Attacher).Attach(ctx, driver.Route{}, nil)
		ok(t, err)
		defer func() { ok(t, attachment.Close()) }()
		ok(t, attachment.Ready(ctx))

		bid := driver.Bid{Key: "payout", Token: "mine", Lease: time.Hour}
		_, err = s.db.Acquire(ctx, bid)
		ok(t, err)
		s.send("orders", numbered("", 5)...)
		sub := s.subscribe()
		msgs, err := sub.Fetch(ctx, 5)
		ok(t, err)

		var acks sync.WaitGroup
		defer acks.Wait()
		stuck, err := s.db.Pool().BeginTxx(ctx, nil)
		ok(t, err)
		defer func() { ok(t, stuck.Rollback()) }()
		stuck.MustExec("UPDATE qgen_messages SET attempts = 2")

		// Two of the acks get a connection, and the others wait for one.
		for _, m := range msgs {
			acks.Go(func() { _ = sub.Settle(ctx, ackOf(m)) })
		}
		waiting := "information_schema.processlist WHERE db = DATABASE() AND info LIKE 'DELETE%'"
		if kind == "postgres" {
			var pid string
			ok(t, stuck.Get(&pid, "SELECT pg_backend_pid()"))
			waiting = "pg_stat_activity WHERE " + pid + " = ANY (pg_blocking_pids(pid))"
		}
		eventually(t, func() string { return "the acks do not wait" }, func() bool { return s.count(waiting) >= 2 })

		// The renewal must not get through only because an ack gives up, after 45 seconds.
		renewCtx, cancel := context.WithTimeout(ctx, 40*time.Second)
		defer cancel()
		held, err := s.db.Renew(renewCtx, bid)
		ok(t, err)
		equal(t, held, true)
	})
}

func TestAStuckFetchHoldsUpNoAckOnMySQL(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	s := newService(t, "mysql", emptyDSN(t, "mysql"))
	sub := s.subscribe()
	s.send("orders", "1", "2")
	first, err := sub.Fetch(ctx, 1)
	ok(t, err)

	// The trigger stops the next fetch after it has chosen its rows, until the row in effects is unlocked.
	s.exec("INSERT INTO effects VALUES ('')",
		"CREATE TRIGGER stop BEFORE UPDATE ON qgen_messages FOR EACH ROW UPDATE effects SET label = 'fetched'")
	var fetching sync.WaitGroup
	defer fetching.Wait()
	lock, err := s.db.Pool().BeginTxx(ctx, nil)
	ok(t, err)
	defer func() { ok(t, lock.Rollback()) }()
	lock.MustExec("DELETE FROM effects")

	fetching.Go(func() {
		if second, err := sub.Fetch(ctx, 10); len(second) != 1 {
			t.Errorf("the stuck fetch got %d messages: %v", len(second), err)
		}
	})
	s.awaitCount("information_schema.processlist WHERE db = DATABASE() AND info LIKE 'UPDATE effects%'", 1)

	// The ack must not get through only because the server ends the fetch's wait, after 50 seconds.
	ackCtx, cancel := context.WithTimeout(ctx, 45*time.Second)
	defer cancel()
	ok(t, sub.Settle(ackCtx, ackOf(first[0])))
}

// A DELETE that waits for the claims of others would also lock those that it has passed.
func TestDeletingClaimsTouchesNoOtherClaim(t *testing.T) {
	onEach(t, "postgres mysql", func(t *testing.T, kind string) {
		ctx := t.Context()
		s := newService(t, kind, emptyDSN(t, kind))
		var handler sync.WaitGroup
		defer handler.Wait()
		released, release := gate(t)
		defer release()
		started := make(chan struct{})
		handler.Go(func() {
			_, _ = s.db.Complete(ctx, driver.Bid{Key: "stuck"}, driver.Route{}, func(driver.Tx) error {
				close(started)
				<-released
				return nil
			})
		})
		await(t, started)

		// The group deletes the claims of its failed members, and the sweep those of the others.
		var bids []driver.Bid
		for _, key := range numbered("größe", 40) {
			bids = append(bids, driver.Bid{Queue: "orders", Key: key})
		}
		failsMostly := func(i int, _ driver.Tx) error {
			if i >= 10 {
				return errPlanned
			}
			return nil
		}
		members, err := s.db.(driver.Grouper).CompleteGroup(ctx, bids, driver.Route{}, failsMostly)
		ok(t, err)
		equal(t, members[0].Won, true)

		eventually(t, func() string { return "claims are left" }, func() bool {
			_, err := s.db.Sweep(ctx, "", "orders", 0)
			ok(t, err)
			return s.count("qgen_processed_messages") == 0
		})
	})
}

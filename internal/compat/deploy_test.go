package compat_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
)

// TestRollingDeployAndRollback replaces the release with today's build and then goes back, under traffic.
func TestRollingDeployAndRollback(t *testing.T) {
	ok(t, release.compile())
	ok(t, today.compile())
	onEachStore(t, func(t *testing.T, s store) {
		for broker, newShop := range map[string]func(*database) service{
			"own queue": newService,
			"jetstream": newJetStreamService,
		} {
			t.Run(broker, func(t *testing.T) {
				t.Parallel()
				db := s.create(t)
				db.exec(`CREATE TABLE effects (kind VARCHAR(20), order_id BIGINT, build VARCHAR(20))`)
				deployAndRollBack(newShop(db))
			})
		}
	})
}

func deployAndRollBack(shop service) {
	db := shop.db

	// Only the release runs.
	shop.qgenctl(release, "migrate")
	oldConsumer := shop.start(release, "consume")
	forToday := shop.leaveWork(release, 10)
	oldTraffic := shop.startTraffic(1000, release)
	oldTraffic.awaitMore(5)
	db.expect(versionQuery, "1")

	// Today's consumer starts and migrates. Producers of both builds then send the same orders at once.
	newConsumer := shop.start(today, "consume")
	db.await(versionQuery, db.store.latestVersion())
	oldTraffic.awaitMore(5)
	sent := oldTraffic.stop()
	traffic := shop.startTraffic(100_000, release, today)
	db.await(`SELECT DISTINCT build FROM effects WHERE order_id >= 100000`, "release", "today")
	traffic.awaitMore(10)

	// The deploy ends.
	oldConsumer.stop()
	shop.finishWork(today, forToday)
	forRelease := shop.leaveWork(today, 20)

	// The rollback starts the release on the migrated tables. Before that, while no consumer runs, today's producer
	// leaves one message on the broker, one in the outbox, and a delayed one that could be cancelled.
	newConsumer.stop()
	shop.send(today, order(30), order(31))
	shop.sendCancellable(order(32))
	shop.start(release, "consume")
	shop.finishWork(release, forRelease)
	traffic.awaitMore(5)

	sent = slices.Concat(sent, traffic.stop(), []int{30, 31, 32})
	shop.awaitCharged(sent...)
	db.await(`SELECT lane FROM qgen_messages`)
	db.expect(openLettersQuery, "conflict payments:10", "conflict payments:11", "conflict payments:20")
	db.expect(`SELECT kind, order_id FROM effects GROUP BY kind, order_id HAVING COUNT(*) > 1`)
	shop.t.Logf("effects by build: %q", db.rows(`SELECT build, COUNT(*) FROM effects GROUP BY build`))
}

// sendCancellable stores a delayed charge as today's runtime does for a cancellable queue. The release's generated
// code, which both builds have, knows no such queue.
func (s service) sendCancellable(c charge) {
	s.t.Helper()
	ctx := s.t.Context()
	store, err := s.db.store.open(ctx, s.db.pool)
	ok(s.t, err)
	defer func() { ok(s.t, store.Close()) }()

	body, err := json.Marshal(c)
	ok(s.t, err)
	key := fmt.Sprint("payments:", c.OrderID)
	batch := driver.Batch{
		Queue:    driver.Queue{Name: "payments", Retention: 96 * time.Hour},
		Messages: []driver.Outgoing{{Body: body, Delay: time.Millisecond, CancelKey: key}},
	}
	route := driver.Route{Relay: slices.Contains(s.flags, "-nats")}
	ok(s.t, store.(driver.AtomicOutbox).SendAllIn(ctx, nil, route, []driver.Batch{batch}))
	s.db.expect(`SELECT COUNT(*) FROM qgen_cancellable`, "1")
}

// A handover is the work that one build leaves for the other.
type handover struct {
	done, retrying, dead []charge
}

// leaveWork sends six orders while only consumers of b run. Two are done, two keep being retried, and two become dead
// letters. One of each pair is sent in a transaction.
func (s service) leaveWork(b build, first int) handover {
	s.t.Helper()
	var h handover
	for i := range 2 {
		done := order(first + i)
		retrying := order(first + 2 + i)
		dead := order(first + 4 + i)
		retrying.FailsOn = b.name
		dead.FailsOn = b.name
		dead.Permanently = true
		h.done = append(h.done, done)
		h.retrying = append(h.retrying, retrying)
		h.dead = append(h.dead, dead)
	}

	h.done[0].Customer = nil // Without a struct, both builds store the short form of the fingerprint.
	s.send(b, slices.Concat(h.retrying, h.done, h.dead)...)
	s.awaitCharged(first, first+1)
	s.db.await(openLettersQuery+` AND reason = 'permanent'`,
		fmt.Sprint("permanent payments:", first+4), fmt.Sprint("permanent payments:", first+5))
	return h
}

// finishWork makes b finish the work that the other build left, while only consumers of b run. It also checks that b
// tells a duplicate from a conflict by the fingerprints that the other build stored.
func (s service) finishWork(b build, h handover) {
	s.t.Helper()
	otherAmount := h.done[0]
	otherCustomer := h.done[1]
	otherAmount.Amount++
	otherCustomer.Customer = map[string]string{"name": "Noor"}
	conflicts := []charge{otherAmount, otherCustomer}
	if b.name == release.name {
		// The release does not compare the long form, which today's build stored for the customer.
		conflicts = conflicts[:1]
	}
	s.send(b, slices.Concat(h.done, conflicts)...)
	s.qgenctl(b, "dead", "redrive", "--reason", "permanent", "--yes")

	for _, c := range slices.Concat(h.retrying, h.dead) {
		s.awaitCharged(c.OrderID)
		s.db.expect(fmt.Sprint(`SELECT build FROM effects WHERE kind = 'charge' AND order_id = `, c.OrderID), b.name)
	}
	for _, c := range conflicts {
		key := fmt.Sprint("payments:", c.OrderID)
		s.db.await(openLettersQuery+` AND idempotency_key = '`+key+`'`, "conflict "+key)
	}
}

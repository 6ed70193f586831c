package queue_test

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqlitetest"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

var (
	ok    = storetest.OK
	equal = storetest.Equal
)

var orders = driver.Queue{Name: "orders"}

func newTable(db *sqlitetest.Database, dialect queue.Dialect) *queue.Table {
	return queue.New(db.DB, queue.Config{
		Dialect:       dialect,
		Rename:        func(name string) string { return name + "-staging" },
		Notifier:      new(queue.Notifier),
		RecordsRoutes: true,
	})
}

func messages(bodies ...string) (batch []driver.Outgoing) {
	for _, body := range bodies {
		batch = append(batch, driver.Outgoing{Body: []byte(body)})
	}
	return batch
}

// poll leases the messages that are due, and also returns each as "body/attempt".
func poll(t *testing.T, sub driver.Subscription) (msgs []*driver.Message, summary []string) {
	msgs, err := sub.(driver.Poller).Poll(t.Context(), 10)
	ok(t, err)
	for _, m := range msgs {
		summary = append(summary, fmt.Sprintf("%s/%d", m.Body, m.Attempt))
	}
	return msgs, summary
}

func TestEachLeaserFencesAndCountsDeliveries(t *testing.T) {
	for name, leaser := range map[string]queue.Leaser{
		"one statement":  sqlstore.SQLite().Queue.Lease,
		"two statements": queue.SelectThenUpdate{From: "FROM qgen_messages" + queue.WhereDue},
	} {
		t.Run(name, func(t *testing.T) {
			db := sqlitetest.New(t)
			dialect := sqlstore.SQLite().Queue
			dialect.Lease = leaser
			table := newTable(db, dialect)
			sub := table.Subscribe(driver.Consumer{Queue: orders, Lease: time.Minute})
			ok(t, table.Send(t.Context(), orders, messages("a", "b", "c")))

			expired, got := poll(t, sub)
			equal(t, got, []string{"a/1", "b/1", "c/1"})
			_, got = poll(t, sub)
			equal(t, len(got), 0)

			db.Advance(2 * time.Minute)
			leased, got := poll(t, sub)
			equal(t, got, []string{"a/2", "b/2", "c/2"})
			ok(t, sub.Settle(t.Context(), []driver.Settlement{{Message: expired[1], Action: driver.Ack}}))
			ok(t, sub.Settle(t.Context(), []driver.Settlement{
				{Message: leased[0], Action: driver.Ack},
				{Message: leased[1], Action: driver.Retry},
				{Message: leased[2], Action: driver.HandBack},
			}))
			_, got = poll(t, sub)
			equal(t, got, []string{"b/3", "c/2"})
		})
	}
}

func TestARelayTakesOnlyTheMessagesForItsBroker(t *testing.T) {
	ctx := t.Context()
	db := sqlitetest.New(t)
	table := newTable(db, sqlstore.SQLite().Queue)
	trace := map[string]string{"traceparent": "00-1"}
	for _, broker := range []string{"ours", "theirs", ""} {
		route := driver.Route{Scope: "s", Relay: true, Broker: broker}
		batch := []driver.Outgoing{{Body: []byte("for " + broker), Header: trace}}
		ok(t, db.DB.Write(ctx, sqldb.Normal, func(r sqldb.Runner) error {
			return table.Insert(ctx, r.Conn.ExecContext, route, orders, batch)
		}))
	}

	ours := driver.Route{Scope: "s", Relay: true, Broker: "ours"}
	msgs, got := poll(t, table.OutboxFor(ours, time.Hour))
	equal(t, got, []string{"for ours/1", "for /1"})
	equal(t, msgs[0].Header, trace)

	db.Advance(time.Minute)
	stranded, err := table.Stranded(ctx, ours, time.Second)
	ok(t, err)
	equal(t, stranded, 1)
}

func TestASendKeepsWithinTheDatabasesLimitOnArguments(t *testing.T) {
	dialect := sqlstore.SQLite()
	dialect.SQL.MaxArgs = sqldb.ShortList
	db := sqldb.Buffered{}.Open(nil, dialect.SQL)
	table := queue.New(db, queue.Config{Dialect: dialect.Queue, Rename: strings.ToLower})

	var argCounts []int
	exec := func(_ context.Context, _ string, args ...any) (sql.Result, error) {
		argCounts = append(argCounts, len(args))
		return nil, nil
	}
	ok(t, table.Insert(t.Context(), exec, driver.Route{}, orders, make([]driver.Outgoing, 25)))
	equal(t, argCounts, []int{84, 84, 7})
}

func TestTheLatestRouteOfAQueueIsKept(t *testing.T) {
	table := newTable(sqlitetest.New(t), sqlstore.SQLite().Queue)
	ok(t, table.RecordRoutes(t.Context(), driver.Route{Scope: "s", Relay: true}, []driver.Queue{orders}))
	ok(t, table.RecordRoutes(t.Context(), driver.Route{Scope: "s"}, []driver.Queue{orders}))

	routes, err := table.Routes(t.Context())
	ok(t, err)
	equal(t, routes, []queue.Route{{Scope: "s", Queue: "orders", Lane: "orders-staging"}})
}

func TestANotifierWakesOnlyTheLaneThatItIsToldOf(t *testing.T) {
	isClosed := func(ch <-chan struct{}) bool {
		select {
		case <-ch:
			return true
		default:
			return false
		}
	}
	var notifier queue.Notifier
	a, _ := notifier.Watch("a", time.Second)
	b, _ := notifier.Watch("b", time.Second)

	notifier.Notify("a")
	equal(t, []bool{isClosed(a), isClosed(b)}, []bool{true, false})
	notifier.SetListening(true)
	equal(t, isClosed(b), true)
}

// bookmarkedLane returns a subscription that searches from a bookmark, and a function that adds a message behind that
// without waking anybody.
func bookmarkedLane(t *testing.T) (_ driver.Subscription, commitLate func()) {
	const from = " FROM qgen_messages WHERE " + queue.IsDueFrom + " ORDER BY due_at, seq"
	dialect := sqlstore.SQLite().Queue
	dialect.Lease = queue.UpdateReturning("UPDATE qgen_messages" + queue.SetLease +
		" WHERE seq IN (SELECT seq" + from + " LIMIT ?) RETURNING " + queue.Columns)
	// Each check claims to have taken 5 ms, as if the lane had many dead rows.
	dialect.FindFirstDue = "SELECT COALESCE(due_at, {now}), COALESCE(seq, 0), {now}, 5000" +
		" FROM (SELECT 1) LEFT JOIN (SELECT due_at, seq" + from + " LIMIT 1)"
	db := sqlitetest.New(t)
	table := newTable(db, dialect)
	sub := table.Subscribe(driver.Consumer{Queue: orders, Lease: time.Hour})
	for queue.SearchFrom(sub) == 0 {
		ok(t, table.Send(t.Context(), orders, messages("early")))
		msgs, _ := poll(t, sub)
		ok(t, sub.Settle(t.Context(), storetest.Acks(msgs)))
	}

	return sub, func() {
		row := queue.Row{Lane: "orders-staging", DueAt: 1, Message: driver.Message{Body: []byte("late")}}
		ok(t, db.DB.Write(t.Context(), sqldb.Normal, func(r sqldb.Runner) error {
			return table.InsertRows(r.Context, r.Conn.ExecContext, []queue.Row{row})
		}))
	}
}

func TestAMessageBehindTheBookmarksIsFound(t *testing.T) {
	t.Run("by a fetch that waits", func(t *testing.T) {
		sub, commitLate := bookmarkedLane(t)
		commitLate()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		msgs, err := sub.Fetch(ctx, 10)
		ok(t, err)
		equal(t, string(msgs[0].Body), "late")
	})
	t.Run("by polls", func(t *testing.T) {
		sub, commitLate := bookmarkedLane(t)
		commitLate()
		storetest.Eventually(t, "a poll returns the message", func() bool {
			_, got := poll(t, sub)
			return len(got) > 0 && got[0] == "late/1"
		})
	})
}

package idle_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/mysql"
	"github.com/qgen-go/qgen/runtime/postgres"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// A database is a store from one of the adapters.
type database interface {
	storetest.DB
	driver.Orderer
	driver.SharedOutbox
}

// onEachDatabase runs a test on the real clock, for each database.
func onEachDatabase(t *testing.T, test func(*testing.T, database)) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) (database, error){
		"sqlite": func(t *testing.T) (database, error) {
			return sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "test.db"))
		},
		"mysql":    func(t *testing.T) (database, error) { return mysql.Open(t.Context(), testserver.MySQL(t)) },
		"postgres": func(t *testing.T) (database, error) { return postgres.Open(t.Context(), testserver.Postgres(t)) },
		"postgres without LISTEN": func(t *testing.T) (database, error) {
			pool, err := sql.Open("pgx", testserver.Postgres(t))
			ok(t, err)
			pool.SetMaxOpenConns(4)
			t.Cleanup(func() { ok(t, pool.Close()) })
			return postgres.NewFromSQL(t.Context(), pool)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db, err := open(t)
			ok(t, err)
			t.Cleanup(func() { ok(t, db.Close()) })
			test(t, db)
		})
	}
}

func TestThePollFindsALaneOfAnyName(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db database) {
		// No send is announced, and each is due beyond what a fetch's own first read looks at. Only a write check
		// could also find one of them.
		const delay = 1500 * time.Millisecond
		route := driver.Route{Relay: true, Broker: "b"}
		sendToOutbox(t, db, route, delay)
		outbox, err := db.OutboxFor(t.Context(), route, time.Minute)
		ok(t, err)
		subs := []driver.Subscription{outbox}
		for _, name := range []string{"a", "A", `'"\?`, "{now}", "é<😀", "a longer name than the first"} {
			q := driver.Queue{Name: name}
			send(t, db, q, delay)
			sub, err := db.Subscribe(t.Context(), driver.Consumer{Queue: q, Lease: time.Minute})
			ok(t, err)
			subs = append(subs, sub)
		}

		// This lane's leases leave no time for a write check.
		busy, err := db.Subscribe(t.Context(), driver.Consumer{Queue: queueNumber(1), Lease: time.Minute})
		ok(t, err)
		var fetches []*fetch
		for _, sub := range subs {
			fetches = append(fetches, startFetch(t, sub))
		}
		for i, f := range fetches {
			storetest.Eventually(t, fmt.Sprint("fetch ", i, " returns"), func() bool {
				send(t, db, queueNumber(1), 0)
				_, err := busy.Fetch(t.Context(), 1)
				ok(t, err)
				return f.hasReturned()
			})
			ok(t, f.err)
			equal(t, len(f.msgs), 1)
		}
	})
}

func TestOneRoundOfRepairsReachesEachInbox(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db database) {
		ctx := t.Context()
		keyOf := func(body []byte) string { return string(body) }
		var inboxes []driver.Inbox
		// Two queues have more keys than one query of the survey reads.
		for i, keys := range []int{1, 510, 0, 1, 510, 1} {
			c := driver.Consumer{Queue: queueNumber(i), Lease: time.Minute}
			inbox, err := db.Inbox(ctx, driver.Route{Relay: true}, c, driver.Order{KeyOf: keyOf})
			ok(t, err)
			inboxes = append(inboxes, inbox)
			var msgs []*driver.Message
			for key := range keys {
				msgs = append(msgs, &driver.Message{ID: "m", Attempt: 1, Body: fmt.Appendf(nil, "%03d", 999-key)})
			}
			ok(t, inbox.Admit(ctx, msgs))
		}

		// A program without order acks the message of each queue's last key.
		pool := db.Pool()
		pool.MustExecContext(ctx, pool.Rebind(`DELETE FROM qgen_messages WHERE body = ?`), []byte("999"))
		for _, inbox := range inboxes {
			ok(t, inbox.Repair(ctx))
		}
		var keys int
		ok(t, pool.GetContext(ctx, &keys, `SELECT COUNT(*) FROM qgen_order_keys`))
		equal(t, keys, 2*509)
	})
}

func TestOneRoundFindsTheGapsOfEachInbox(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db database) {
		var inboxes []driver.Inbox
		for i := range 3 {
			c := driver.Consumer{Queue: queueNumber(i), Lease: time.Minute}
			inbox, err := db.Inbox(t.Context(), driver.Route{}, c, driver.Order{})
			ok(t, err)
			inboxes = append(inboxes, inbox)
		}
		db.Pool().MustExecContext(t.Context(), `INSERT INTO qgen_order_cursors
			(id, lane, queue, order_key, next_number, gap_since, gap_reported)
			VALUES ('1', 'q0', 'q0', 'a', 4, 1, 0), ('2', 'q1', 'q1', 'b', 5, 0, 0), ('3', 'q2', 'q2', 'c', 6, 1, 0)`)

		var all []driver.Gap
		for _, inbox := range inboxes {
			gaps, err := inbox.NewGaps(t.Context(), time.Minute)
			ok(t, err)
			all = append(all, gaps...)
		}
		equal(t, all, []driver.Gap{{OrderKey: "a", Number: 4}, {OrderKey: "c", Number: 6}})
	})
}

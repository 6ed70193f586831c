package postgres_test

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/postgres"
)

// A heldLane is a lane with many dead rows, which an old snapshot keeps from being vacuumed.
type heldLane struct {
	t    *testing.T
	db   *postgres.DB // has one connection, whose counts of rows are therefore complete
	name string
}

const deadRows = 40_000

func newHeldLane(t *testing.T, name string) heldLane {
	dsn := testserver.Postgres(t)
	connect := func() *sql.DB {
		pool, err := adapter.Connect(dsn)
		ok(t, err)
		t.Cleanup(func() { ok(t, pool.Close()) })
		pool.SetMaxOpenConns(1)
		return pool
	}
	db, err := postgres.NewFromSQL(t.Context(), connect())
	ok(t, err)

	holder, err := connect().BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	ok(t, err)
	_, err = holder.ExecContext(t.Context(), "SELECT 1")
	ok(t, err)

	l := heldLane{t: t, db: db, name: name}
	l.insert(deadRows, "1000 + n % 1000")
	db.Pool().MustExecContext(t.Context(), "DELETE FROM qgen_messages")
	return l
}

// insert adds messages, each with its number n as its body, and the given expression as its due_at.
func (l heldLane) insert(count int, dueAt string) {
	l.db.Pool().MustExecContext(l.t.Context(), `INSERT INTO qgen_messages
		(id, lane, queue, retention_seconds, sent_at, due_at, body)
		SELECT n, $1, 'q', 0, 0, `+dueAt+`, n::text::bytea FROM generate_series(1, $2::int) AS n`, l.name, count)
}

// rowsRead returns how many rows the server has read from the table and its indexes.
func (l heldLane) rowsRead() (count int) {
	ok(l.t, l.db.Pool().GetContext(l.t.Context(), &count, `
		SELECT SUM(pg_stat_get_tuples_returned(oid) + pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class
		WHERE relname LIKE 'qgen\_messages%' AND relnamespace = current_schema()::regnamespace`))
	return count
}

// consume fetches and acks messages one by one.
func (l heldLane) consume(sub driver.Subscription, count int) {
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Minute)
	defer cancel()
	for range count {
		msgs, err := sub.Fetch(ctx, 1)
		ok(l.t, err)
		ok(l.t, sub.Settle(ctx, storetest.Acks(msgs)))
	}
}

func TestAnOldSnapshotDoesNotMakeEachFetchReadTheDeadRows(t *testing.T) {
	c := driver.Consumer{Queue: driver.Queue{Name: "q"}, Lease: time.Minute}
	for name, tc := range map[string]struct {
		lane      string
		subscribe func(*postgres.DB) (driver.Subscription, error)
	}{
		"a queue": {"q", func(db *postgres.DB) (driver.Subscription, error) { return db.Subscribe(t.Context(), c) }},
		"the outbox": {"outbox:", func(db *postgres.DB) (driver.Subscription, error) {
			return db.OutboxFor(t.Context(), driver.Route{Relay: true, Broker: "b"}, c.Lease)
		}},
		"an ordered inbox": {"inbox::q", func(db *postgres.DB) (driver.Subscription, error) {
			order := driver.Order{KeyOf: func(body []byte) string { return string(body) }}
			return db.Inbox(t.Context(), driver.Route{Relay: true}, c, order)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			const warmUp, fetches = 40, 60
			l := newHeldLane(t, tc.lane)
			sub, err := tc.subscribe(l.db)
			ok(t, err)
			l.insert(warmUp+fetches, "5000")
			l.consume(sub, warmUp)

			before := l.rowsRead()
			l.consume(sub, fetches)
			// A check from the start is made more often if the other statements are slow, as on a busy machine.
			if read := l.rowsRead() - before; read == 0 || read > fetches*deadRows*2/3 {
				t.Errorf("%d fetches have read %d rows, with %d dead ones in the lane", fetches, read, deadRows)
			}

			// Nobody announces this message, which is behind each bookmark, as if its send had been open for long.
			l.insert(1, "3000")
			l.consume(sub, 1)
		})
	}
}

// The first row of each partition has the same ctid.
func TestAFetchFromAPartitionedTableLeasesOnlyItsOwnMessages(t *testing.T) {
	ctx := t.Context()
	dsn := testserver.Postgres(t)
	open(t, dsn).Pool().MustExecContext(ctx, `ALTER TABLE qgen_messages RENAME TO unpartitioned;
		CREATE TABLE qgen_messages (LIKE unpartitioned INCLUDING ALL) PARTITION BY RANGE (seq);
		CREATE TABLE first_part PARTITION OF qgen_messages FOR VALUES FROM (1) TO (2);
		CREATE TABLE other_part PARTITION OF qgen_messages DEFAULT`)
	db := open(t, dsn)
	for _, name := range []string{"mine", "other"} {
		ok(t, db.Send(ctx, driver.Queue{Name: name}, []driver.Outgoing{{Body: []byte(name)}}))
	}

	sub, err := db.Subscribe(ctx, driver.Consumer{Queue: driver.Queue{Name: "mine"}, Lease: time.Minute})
	ok(t, err)
	msgs, err := sub.Fetch(ctx, 10)
	ok(t, err)
	var bodies []string
	for _, m := range msgs {
		bodies = append(bodies, string(m.Body))
	}
	storetest.Equal(t, bodies, []string{"mine"})
}

package postgres

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

func openForTest(t *testing.T, dsn string) *DB {
	t.Helper()
	db, err := Open(t.Context(), dsn)
	storetest.OK(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// A plainListener listens as a consumer of the first release does, on a connection of its own.
type plainListener struct {
	t    *testing.T
	conn *pgx.Conn
}

func listenAt(t *testing.T, dsn string) plainListener {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), dsn)
	storetest.OK(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	_, err = conn.Exec(t.Context(), "LISTEN qgen")
	storetest.OK(t, err)
	return plainListener{t: t, conn: conn}
}

// next returns the payload of the next notification.
func (l plainListener) next() string {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Minute)
	defer cancel()
	notification, err := l.conn.WaitForNotification(ctx)
	storetest.OK(l.t, err)
	return notification.Payload
}

// makeBusy uses up what the sends to a lane may announce by themselves, as a burst of sends does.
func makeBusy(t *testing.T, db *DB, q driver.Queue) {
	t.Helper()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for range 20 {
		storetest.WantError(t, db.Send(ended, q, []driver.Outgoing{{}}), "canceled")
	}
}

// reportSends makes each insert of a message notify, at its commit, of whether it has notified of its lane.
const reportSends = `
	CREATE FUNCTION report_send() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		PERFORM pg_notify('qgen', CASE WHEN current_query() LIKE '%pg_notify%' THEN 'notified' ELSE 'silent' END);
		RETURN NEW;
	END $$;
	CREATE TRIGGER report_send BEFORE INSERT ON qgen_messages EXECUTE FUNCTION report_send()`

// sendAtOnce makes many sends at once, and returns what [reportSends] says of the one that has committed last.
func (l plainListener) sendAtOnce(send func() error) (last string) {
	const count = 30
	var senders sync.WaitGroup
	for range count {
		senders.Go(func() {
			if err := send(); err != nil {
				l.t.Error(err)
			}
		})
	}
	senders.Wait()
	for committed := 0; committed < count; {
		last = l.next()
		if last == "notified" || last == "silent" {
			committed++
		}
	}
	return last
}

func TestASharedNotificationFollowsTheLastOfManySends(t *testing.T) {
	ctx := t.Context()
	dsn := testserver.PostgresDatabase(t)
	db := openForTest(t, dsn)
	db.Pool().MustExecContext(ctx, reportSends)
	listener := listenAt(t, dsn)

	plain := []driver.Outgoing{{}}
	for lane, send := range map[string]func(driver.Queue) error{
		"plain":   func(q driver.Queue) error { return db.Send(ctx, q, plain) },
		"delayed": func(q driver.Queue) error { return db.Send(ctx, q, []driver.Outgoing{{Delay: time.Hour}}) },
		"atomic":  func(q driver.Queue) error { return db.SendAll(ctx, []driver.Batch{{Queue: q, Messages: plain}}) },
	} {
		storetest.Eventually(t, "the last send to the lane "+lane+" does not notify", func() bool {
			return listener.sendAtOnce(func() error { return send(driver.Queue{Name: lane}) }) == "silent"
		})
		for listener.next() != lane {
			t.Log("a notification of an earlier lane came first")
		}
	}
}

func TestCloseNotifiesOfTheLastSends(t *testing.T) {
	dsn := testserver.PostgresDatabase(t)
	db := openForTest(t, dsn)
	listener := listenAt(t, dsn)
	makeBusy(t, db, driver.Queue{Name: "q"})
	storetest.OK(t, db.Close())
	storetest.Equal(t, listener.next(), "q")
}

func TestASendInATransactionNotifiesAtItsCommitEvenOnABusyLane(t *testing.T) {
	ctx := t.Context()
	dsn := testserver.PostgresDatabase(t)
	db := openForTest(t, dsn)
	q := driver.Queue{Name: "q"}
	tx, err := db.PgxPool().Begin(ctx)
	storetest.OK(t, err)
	defer func() { _ = tx.Rollback(ctx) }()

	shared := listenAt(t, dsn)
	makeBusy(t, db, q)
	storetest.OK(t, db.SendIn(ctx, tx, driver.Route{}, q, []driver.Outgoing{{}, {}}))
	storetest.Equal(t, shared.next(), "q")

	listener := listenAt(t, dsn)
	storetest.OK(t, tx.Commit(ctx))
	storetest.Equal(t, listener.next(), "q")
}

func TestABatchKeepsItsBytesAndOrderInEachModeOfPgx(t *testing.T) {
	texts := []string{"NULL", `a,"b"\`, "{}", " é ", "'$1?"}
	batch := []driver.Outgoing{{ID: "empty"}, {ID: "binary", Body: []byte("\x00\xff\\x00")}}
	for _, text := range texts {
		batch = append(batch, driver.Outgoing{ID: text, Body: []byte(text), Header: map[string]string{"note": text}})
	}

	dsn := testserver.Postgres(t)
	for _, mode := range []string{"cache_statement", "exec", "simple_protocol"} {
		db := openForTest(t, dsn+"&default_query_exec_mode="+mode)
		q := driver.Queue{Name: mode, Retention: time.Hour}
		storetest.OK(t, db.Send(t.Context(), q, batch))
		sub, err := db.Subscribe(t.Context(), driver.Consumer{Queue: q, Lease: time.Hour})
		storetest.OK(t, err)
		msgs, err := sub.Fetch(t.Context(), driver.MaxBatchCount)
		storetest.OK(t, err)

		storetest.Equal(t, len(msgs), len(batch))
		for i, m := range msgs {
			got := fmt.Sprintf("%q %q %q", m.ID, m.Body, m.Header)
			storetest.Equal(t, got, fmt.Sprintf("%q %q %q", batch[i].ID, batch[i].Body, batch[i].Header))
		}
	}
}

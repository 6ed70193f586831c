package postgres

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
)

func TestASendNotifiesAnotherProcessEvenAfterALostConnection(t *testing.T) {
	ctx := t.Context()
	db, err := Open(ctx, testserver.PostgresDatabase(t))
	storetest.OK(t, err)
	defer func() { _ = db.Close() }()
	listener := newListener(db.pgx)
	defer listener.stop()
	notifier := listener.notifier // Only NOTIFY reaches it, as db has a notifier of its own.
	for _, connected := range []bool{true, false, true} {
		storetest.Eventually(t, "the listener's state changes", func() bool {
			_, poll := notifier.Watch("q", 0)
			isListening := poll > 0
			return isListening == connected
		})
		if !connected {
			continue
		}
		notified, _ := notifier.Watch("q", 0)
		storetest.OK(t, db.Send(ctx, driver.Queue{Name: "q"}, []driver.Outgoing{{}}))
		select {
		case <-notified:
		case <-time.After(time.Minute):
			t.Fatal("no notification came")
		}
		db.Pool().MustExecContext(ctx, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "+
			"WHERE datname = current_database() AND query LIKE 'LISTEN%'")
	}
}

func TestNoListenBehindAPooler(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	pool, err := pgxpool.New(ctx, testserver.StartPgBouncer(t).DSN+"/postgres?sslmode=disable")
	storetest.OK(t, err)
	defer pool.Close()
	db := &DB{pgx: pool}
	defer func() { _ = db.Close() }()
	d, err := db.connect(ctx)
	storetest.OK(t, err)
	if !d.engine.BehindPooler || d.notifier != nil {
		t.Errorf("got %+v", d)
	}
}

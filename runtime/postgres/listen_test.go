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

func TestAnotherProcessRingsTheBellAlsoAfterALostConnection(t *testing.T) {
	ctx := t.Context()
	db, err := Open(ctx, testserver.PostgresDatabase(t))
	storetest.OK(t, err)
	defer func() { _ = db.Close() }()
	listener := newListener(db.pgx)
	defer listener.stop()
	bell := listener.bell // not the one that db rings itself
	for _, connected := range []bool{true, false, true} {
		storetest.Eventually(t, "the bell's state changes", func() bool {
			_, poll := bell.Next("q", 0)
			return poll > 0 == connected
		})
		if !connected {
			continue
		}
		rung, _ := bell.Next("q", 0)
		storetest.OK(t, db.Send(ctx, driver.Queue{Name: "q"}, []driver.Outgoing{{}}))
		select {
		case <-rung:
		case <-time.After(time.Minute):
			t.Fatal("the bell did not ring")
		}
		db.Pool().MustExecContext(ctx, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'")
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
	database, err := db.connect(ctx)
	storetest.OK(t, err)
	if !database.Pooled || database.Bell != nil {
		t.Errorf("got %+v", database)
	}
}

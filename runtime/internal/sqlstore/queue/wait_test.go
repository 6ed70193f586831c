package queue

import (
	"context"
	"database/sql"
	"testing"
	"testing/synctest"
	"time"

	_ "modernc.org/sqlite" // registers the driver

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqldb"
)

// A findingLeaser finds a message at each lease.
type findingLeaser struct{}

func (findingLeaser) lease(context.Context, *subscription, string, int) ([]*driver.Message, error) {
	return []*driver.Message{{}}, nil
}

func TestAWaitingFetchLooksBehindItsBookmarkOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, err := sql.Open("sqlite", ":memory:")
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = pool.Close() }()
		pool.SetMaxOpenConns(1)
		const tables = `CREATE TABLE qgen_messages (lane, due_at); INSERT INTO qgen_messages VALUES ('q', 10)`
		if _, err := pool.Exec(tables); err != nil {
			t.Fatal(err)
		}
		db := sqldb.Server{}.Open(pool, sqldb.Dialect{Driver: "sqlite3", Now: "100"})
		dialect := Dialect{Lease: findingLeaser{}, Poll: 100 * time.Millisecond, PollQuery: PollValues}
		s := New(db, Config{Dialect: dialect, Notifier: new(Notifier)}).subscribe("q", "", time.Minute)

		// Neither the first read nor a poll may see the message, which is behind the bookmark.
		wakeAt := time.Now().Add(750 * time.Millisecond)
		s.bookmarks.marks[nearMark].dueAt, s.bookmarks.inUse, s.bookmarks.wakeAt = 50, true, wakeAt
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		if _, err := s.Fetch(ctx, 1); err != nil || !time.Now().Equal(wakeAt) {
			t.Errorf("Fetch returned the error %v, %v after the time of the check", err, time.Since(wakeAt))
		}
	})
}

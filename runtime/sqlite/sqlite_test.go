package sqlite_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/drivertest"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/sqlite"
	"github.com/qgen-go/qgen/runtime/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	adapter = storetest.Adapter[*sqlite.DB]{
		Empty: tempFile, Open: sqlite.Open, Schema: sqlite.Schema(),
		Connect: func(path string) (*sql.DB, error) { return sql.Open("sqlite", path) },
	}
	open      = adapter.MustOpen
	ok        = storetest.OK
	wantError = storetest.WantError
)

func tempFile(t testing.TB) string { return filepath.Join(t.TempDir(), "test.db") }

func ownPool(t *testing.T, path string) *sql.DB {
	pool, err := sql.Open("sqlite", path)
	ok(t, err)
	t.Cleanup(func() { ok(t, pool.Close()) })
	return pool
}

func count(t *testing.T, db *sqlite.DB, from string) (n int) {
	t.Helper()
	ok(t, db.Pool().GetContext(t.Context(), &n, "SELECT COUNT(*) FROM "+from))
	return n
}

func TestConformance(t *testing.T) {
	t.Parallel()
	drivertest.Run(t, func(t *testing.T) drivertest.Pair {
		db := open(t, tempFile(t))
		return drivertest.Pair{Broker: db, Store: db, SQL: db.Pool()}
	})
}

// The hardest pool that an application can bring: one connection, no log and no busy_timeout.
func TestConformanceOnOwnPoolOfOne(t *testing.T) {
	t.Parallel()
	drivertest.Run(t, func(t *testing.T) drivertest.Pair {
		pool := ownPool(t, tempFile(t)+"?_pragma=synchronous(off)")
		pool.SetMaxOpenConns(1)
		db, err := sqlite.New(t.Context(), pool)
		ok(t, err)
		return drivertest.Pair{Broker: db, Store: db, SQL: db.Pool()}
	})
}

var bid = driver.Bid{Key: "k", Queue: "q", MessageID: "id", Token: "t", Lease: time.Hour}

func TestNothingOfAGroupCommitsAfterSQLiteEndsIt(t *testing.T) {
	ctx := t.Context()
	db := open(t, tempFile(t))
	db.Pool().MustExecContext(ctx, "CREATE TABLE t (n UNIQUE); INSERT INTO t VALUES (0)")
	bids := []driver.Bid{{Key: "a"}, {Key: "b"}}
	members, err := db.CompleteGroup(ctx, bids, driver.Route{}, func(i int, tx driver.Tx) error {
		_, _ = tx.ExecContext(ctx, "INSERT OR ROLLBACK INTO t VALUES (?)", i)
		return nil
	})
	if err == nil || !errors.Is(members[0].Err, driver.ErrRolledBack) {
		t.Errorf("the group ended with %v, and its first member with %v", err, members[0].Err)
	}
	storetest.Equal(t, count(t, db, "t"), 1)
	storetest.Equal(t, count(t, db, "qgen_processed_messages"), 0)
}

func TestACachedStatementCanRunInsideItselfAndOutlastItsTable(t *testing.T) {
	ctx := t.Context()
	db := open(t, tempFile(t))
	conn, err := db.Pool().Connx(ctx)
	ok(t, err)
	defer func() { ok(t, conn.Close()) }()
	_, err = conn.ExecContext(ctx, "CREATE TABLE t (n); INSERT INTO t VALUES (1), (2)")
	ok(t, err)
	const query = "SELECT * FROM t"
	rows, err := conn.QueryContext(ctx, query)
	ok(t, err)
	var got []int
	for rows.Next() && len(got) < 9 {
		var n int
		var inner []int
		for i := range 200 { // These are more statements than the cache holds.
			ok(t, conn.GetContext(ctx, new(int), fmt.Sprint("SELECT ", i)))
		}
		ok(t, errors.Join(conn.SelectContext(ctx, &inner, query), rows.Scan(&n)))
		got = append(got, n)
		got = append(got, inner...)
	}
	ok(t, rows.Err())
	storetest.Equal(t, got, []int{1, 1, 2, 2, 1, 2})

	_, err = conn.ExecContext(ctx, "ALTER TABLE t ADD COLUMN m DEFAULT 7")
	ok(t, err)
	row, err := conn.QueryRowxContext(ctx, query).SliceScan()
	ok(t, err)
	storetest.Equal(t, row, []any{int64(1), int64(7)})
}

func TestNothingCommitsAfterSQLiteEndsTheTransaction(t *testing.T) {
	const rollsBack = "INSERT OR ROLLBACK INTO t VALUES (1) RETURNING n"
	for name, end := range map[string]func(context.Context, driver.Tx) error{
		"exec": func(ctx context.Context, tx driver.Tx) error {
			_, err := tx.ExecContext(ctx, rollsBack)
			return err
		},
		"query": func(ctx context.Context, tx driver.Tx) error { return tx.GetContext(ctx, new(int), rollsBack) },
		"prepared": func(ctx context.Context, tx driver.Tx) error {
			stmt, err := tx.PreparexContext(ctx, rollsBack)
			ok(t, err)
			return stmt.GetContext(ctx, new(int))
		},
		"full disk": func(ctx context.Context, tx driver.Tx) error {
			_, err := tx.ExecContext(ctx, "PRAGMA max_page_count = 1; INSERT INTO big VALUES (zeroblob(1000000))")
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			db := open(t, tempFile(t))
			db.Pool().MustExecContext(ctx, "CREATE TABLE t (n UNIQUE); CREATE TABLE big (b)")
			_, err := db.Complete(ctx, bid, driver.Route{}, func(tx driver.Tx) error {
				stmt, err := tx.PrepareContext(ctx, "INSERT INTO t VALUES (?)")
				ok(t, err)
				_, err = stmt.ExecContext(ctx, 1)
				ok(t, err)
				if end(ctx, tx) == nil {
					t.Error("the statement did not fail")
				}
				_, stmtErr := stmt.ExecContext(ctx, 2)
				_, execErr := tx.ExecContext(ctx, "INSERT INTO t VALUES (3)")
				if !errors.Is(stmtErr, driver.ErrRolledBack) || !errors.Is(execErr, driver.ErrRolledBack) {
					t.Errorf("later writes gave %v and %v", stmtErr, execErr)
				}
				return nil
			})
			rows := count(t, db, "t")
			claims := count(t, db, "qgen_processed_messages")
			if !errors.Is(err, driver.ErrRolledBack) || rows+claims > 0 {
				t.Errorf("got %v, %d rows and %d claims", err, rows, claims)
			}
		})
	}
}

type empty struct{}

var (
	queue   = &wire.Queue{Name: "q", MaxMessageSize: 100}
	message = &wire.Message[empty]{Fields: func(*empty, *wire.Codec) {}}
)

func TestSendOutsideTheHandlersTxFailsAtOnce(t *testing.T) {
	db := open(t, ":memory:")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ok(t, runtime.Send(ctx, db, queue, message, empty{}, nil))
	var sendErr error
	handle := func(ctx context.Context, _ runtime.Tx, _ empty, _ runtime.Delivery) error {
		sendErr = runtime.Send(ctx, db, queue, message, empty{}, nil)
		stop()
		return nil
	}
	settings := runtime.Settings{Timeout: time.Minute, MaxBatchSize: 1}
	consumer := runtime.NewConsumer(queue, settings, runtime.Transactional(message, handle))
	ok(t, runtime.Run(ctx, runtime.Config{Broker: db, Store: db}, consumer))
	wantError(t, sendErr, "make the producer from the handler's tx")
}

func TestOwnPoolKeepsItsSettings(t *testing.T) {
	pool := ownPool(t, tempFile(t)+"?_pragma=busy_timeout(1234)")
	pool.SetMaxOpenConns(1)
	db, err := sqlite.New(t.Context(), pool)
	ok(t, err)
	ok(t, runtime.Send(t.Context(), db, queue, message, empty{}, nil))
	ok(t, db.Close())
	var timeout int
	ok(t, pool.QueryRowContext(t.Context(), "PRAGMA busy_timeout").Scan(&timeout))
	if timeout != 1234 {
		t.Errorf("busy_timeout is %d", timeout)
	}

	sender := runtime.Config{Broker: db, Store: db}.Sender(pool)
	wantError(t, runtime.Send(t.Context(), sender, queue, message, empty{}, nil), "a *sql.DB is not a transaction")
}

func TestQueueNames(t *testing.T) {
	db := open(t, tempFile(t), sqlite.WithQueueNames(func(q string) string { return q + "-staging" }))
	ok(t, runtime.Send(t.Context(), db, queue, message, empty{}, nil))
	sub, err := db.Subscribe(t.Context(), driver.Consumer{Queue: driver.Queue{Name: "q"}, Lease: time.Hour})
	ok(t, err)
	msgs, err := sub.Fetch(t.Context(), 10)
	if n := count(t, db, "qgen_messages WHERE lane = 'q-staging'"); err != nil || len(msgs) != 1 || n != 1 {
		t.Errorf("fetched %d of %d: %v", len(msgs), n, err)
	}
}

func TestPaths(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a b?c#d%41.db")
	open(t, path)
	_, err := os.Stat(path)
	ok(t, err)
	_, err = sqlite.Open(t.Context(), filepath.Join(path, "below"))
	wantError(t, err, "below")
	notes := filepath.Join(t.TempDir(), "notes.txt")
	ok(t, os.WriteFile(notes, []byte(strings.Repeat("not a database\n", 100)), 0o600))
	_, err = sqlite.Open(t.Context(), notes)
	wantError(t, err, "not a database")
}

func TestBatches(t *testing.T) {
	t.Parallel()
	storetest.Batches(t, open(t, tempFile(t)))
}

func TestTables(t *testing.T) { storetest.Tables(t, adapter) }

func BenchmarkSweep(b *testing.B) { storetest.Sweep(b, open(b, tempFile(b))) }

func BenchmarkBacklog(b *testing.B) { storetest.Backlog(b, open(b, tempFile(b))) }

func TestSettleOfSeveralFetches(t *testing.T) {
	storetest.SettleOfSeveralFetches(t, open(t, ":memory:"))
}

func BenchmarkDrain(b *testing.B) { storetest.Drain(b, open(b, tempFile(b))) }

// Two handles on one file contend as two processes do.
func TestRenewalsPassTheHandlersOfTwoProcesses(t *testing.T) {
	path := tempFile(t)
	dbs := []*sqlite.DB{open(t, path), open(t, path)}
	_, err := dbs[0].Acquire(t.Context(), bid)
	ok(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var handled atomic.Int64
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	working := make(chan struct{})
	for i := range 4 {
		workers.Go(func() {
			for ctx.Err() == nil {
				_, _ = dbs[i%2].Complete(ctx, driver.Bid{Key: rand.Text()}, driver.Route{}, func(driver.Tx) error {
					select {
					case working <- struct{}{}:
					default:
					}
					time.Sleep(120 * time.Millisecond) // the handler's work
					handled.Add(1)
					return nil
				})
			}
		})
	}
	// Each round waits for the handler that is running. Without priority, each renewal waits for several.
	const rounds = 10
	var waitedFor int64
	for range rounds {
		<-working
		before := handled.Load()
		var renewals sync.WaitGroup
		for range 4 {
			renewals.Go(func() { _, _ = dbs[0].Renew(ctx, bid) })
		}
		renewals.Wait()
		waitedFor += handled.Load() - before
	}
	if waitedFor > 3*rounds {
		t.Errorf("%d rounds waited for %d handlers", rounds, waitedFor)
	}
}

package idle_test

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jmoiron/sqlx"
	modernc "modernc.org/sqlite"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/completer"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/handlertx"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/queue"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqlitetest"
	"github.com/qgen-go/qgen/runtime/internal/sqltext"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/wire"
)

var (
	ok    = storetest.OK
	equal = storetest.Equal
)

func init() {
	now := func(*modernc.FunctionContext, []sqldriver.Value) (sqldriver.Value, error) {
		return time.Now().UnixMilli(), nil
	}
	modernc.MustRegisterScalarFunction("simulated_now", 0, now)
}

// interval is the time between two polls, as on a server.
const interval = 100 * time.Millisecond

// A world is an SQLite database in simulated time, where a sleep is exact and takes no time. It counts statements.
type world struct {
	t    *testing.T
	pool *sql.DB

	mu     sync.Mutex
	counts map[string]int // by kind of statement
	before func(ctx context.Context, kind string) error
}

// simulate fails the test if it leaves a goroutine behind.
func simulate(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const settings = "?_pragma=synchronous(off)&_pragma=journal_mode(wal)&_pragma=busy_timeout(60000)"
		connector, err := modernc.NewConnector(filepath.Join(t.TempDir(), "test.db") + settings)
		ok(t, err)
		w := &world{t: t, counts: map[string]int{}}
		w.pool = sql.OpenDB(countingConnector{Connector: connector, world: w})
		w.pool.SetMaxOpenConns(2)
		t.Cleanup(func() { ok(t, w.pool.Close()) })
		test(t, w)
	})
}

type countingConnector struct {
	sqldriver.Connector
	world *world
}

func (c countingConnector) Connect(ctx context.Context) (sqldriver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	return countingConn{Conn: conn, world: c.world}, err
}

// A countingConn hides the driver's ways to run a statement without preparing it.
type countingConn struct {
	sqldriver.Conn
	world *world
}

func (c countingConn) PrepareContext(ctx context.Context, query string) (sqldriver.Stmt, error) {
	w, kind := c.world, kindOf(query)
	w.mu.Lock()
	w.counts[kind]++
	before := w.before
	w.mu.Unlock()
	if before != nil {
		if err := before(ctx, kind); err != nil {
			return nil, err
		}
	}
	return c.Prepare(query)
}

// kindOf returns "poll", "lease", or else the start of the statement.
func kindOf(query string) string {
	switch {
	case strings.Contains(query, "l.lowest"):
		return "poll"
	case strings.Contains(query, "attempts = attempts + 1"):
		return "lease"
	}
	return fmt.Sprintf("%.50s", query)
}

// intercept has before called for each statement from now on. Its error fails the statement.
func (w *world) intercept(before func(ctx context.Context, kind string) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.before = before
}

// countFor lets some time pass, and returns the statements in it by their kind, and their total.
func (w *world) countFor(d time.Duration) (counts map[string]int, total int) {
	synctest.Wait()
	w.mu.Lock()
	clear(w.counts)
	w.mu.Unlock()
	sleep(d)

	w.mu.Lock()
	defer w.mu.Unlock()
	for _, n := range w.counts {
		total += n
	}
	return maps.Clone(w.counts), total
}

// sleep also waits for all that happens at the end of d.
func sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// open returns the store of another process, which hears nothing of the sends of the others.
func (w *world) open(changes ...func(*sqlstore.Database)) *sqlstore.Store {
	database := sqlstore.Database{
		Dialect:   sqlstore.SQLite(),
		Engine:    sqlitetest.Engine,
		Completer: completer.Interactive{Handler: handlertx.Dialect{Syntax: sqltext.SQLite}},
		Pool:      w.pool,
	}
	database.Dialect.SQL.Now = "simulated_now()"
	database.Dialect.Queue.Poll = interval
	database.Dialect.Queue.WriteCheck = queue.RemoteWriteCheck
	for _, change := range changes {
		change(&database)
	}
	store, err := sqlstore.New(w.t.Context(), database, nil)
	ok(w.t, err)
	return store
}

// A fetch is a call of Fetch in the background.
type fetch struct {
	cancel context.CancelFunc
	done   chan struct{}
	msgs   []*driver.Message
	err    error
	at     time.Time // when it has returned
}

func (f *fetch) hasReturned() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

func startFetch(t *testing.T, sub driver.Subscription) *fetch {
	ctx, cancel := context.WithCancel(t.Context())
	f := &fetch{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(f.done)
		f.msgs, f.err = sub.Fetch(ctx, 10)
		f.at = time.Now()
	}()
	t.Cleanup(func() { <-f.done })
	return f
}

func queueNumber(i int) driver.Queue { return driver.Queue{Name: fmt.Sprint("q", i)} }

// fetchFromEach starts a fetch from each of the first n queues, one after another. So the first one polls.
func (w *world) fetchFromEach(store driver.Broker, n int) (fetches []*fetch) {
	for i := range n {
		sub, err := store.Subscribe(w.t.Context(), driver.Consumer{Queue: queueNumber(i), Lease: time.Second})
		ok(w.t, err)
		fetches = append(fetches, startFetch(w.t, sub))
		synctest.Wait()
	}
	return fetches
}

func send(t *testing.T, to driver.Sender, q driver.Queue, delay time.Duration) {
	t.Helper()
	ok(t, to.Send(t.Context(), q, []driver.Outgoing{{Body: []byte(q.Name), Delay: delay}}))
}

// A pooledOutbox is the outbox of an SQL store.
type pooledOutbox interface {
	driver.Outbox
	Pool() *sqlx.DB
}

func sendToOutbox(t *testing.T, store pooledOutbox, route driver.Route, delay time.Duration) {
	t.Helper()
	tx, err := store.Pool().BeginTx(t.Context(), nil)
	ok(t, err)
	ok(t, store.SendIn(t.Context(), tx, route, queueNumber(0), []driver.Outgoing{{Delay: delay}}))
	ok(t, tx.Commit())
}

// A job is the message of the tests of a whole process. Its ID is its key and its order key.
type job struct{ ID string }

var jobMessage = &wire.Message[job]{
	Name:   "Job",
	Key:    []wire.Path{{"id"}},
	Fields: func(m *job, c *wire.Codec) { wire.Required(c, "id", &m.ID, wire.String()) },
}

// consumers returns the consumers of the first n queues.
func consumers(n int, isOrdered bool) (all []runtime.Consumer) {
	settings := runtime.Settings{Timeout: time.Second, MaxBatchSize: 10, KeepClaims: 24 * time.Hour}
	handle := func(context.Context, runtime.Tx, job, runtime.Delivery) error { return nil }
	for i := range n {
		q := &wire.Queue{Name: queueNumber(i).Name, Retention: time.Hour, MaxMessageSize: 1000}
		if isOrdered {
			q.Order = &wire.Order{By: []wire.Scalar{wire.ScalarAt(wire.String(), "id")}}
		}
		all = append(all, runtime.NewConsumer(q, settings, runtime.Transactional(jobMessage, handle)))
	}
	return all
}

// run consumes until the test ends.
func run(t *testing.T, cfg runtime.Config, consumers []runtime.Consumer) {
	cfg.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	var running sync.WaitGroup
	running.Go(func() {
		if err := runtime.Run(t.Context(), cfg, consumers...); err != nil {
			t.Error("Run:", err)
		}
	})
	t.Cleanup(running.Wait)
}

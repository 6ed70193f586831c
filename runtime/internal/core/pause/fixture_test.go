package pause_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	modernc "modernc.org/sqlite"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/completer"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/handlertx"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore/sqlitetest"
	"github.com/qgen-go/qgen/runtime/internal/sqltext"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/wire"
)

// These tests run the whole runtime on SQLite, in simulated time. So a sleep in them is exact, and takes no time.

var (
	ok        = storetest.OK
	equal     = storetest.Equal
	wantError = storetest.WantError

	errDown = errors.New("the provider is down")
)

// storeClockAhead is how far the store's clock is from that of the processes.
const storeClockAhead = 1000 * time.Hour

func init() {
	now := func(*modernc.FunctionContext, []sqldriver.Value) (sqldriver.Value, error) {
		return time.Now().Add(storeClockAhead).UnixMilli(), nil
	}
	modernc.MustRegisterScalarFunction("simulated_now", 0, now)
}

// A job is the message of these tests. Its ID is its key.
type job struct{ ID string }

var jobMessage = &wire.Message[job]{
	Name:   "Job",
	Key:    []wire.Path{{"id"}},
	Fields: func(m *job, c *wire.Codec) { wire.Required(c, "id", &m.ID, wire.String()) },
}

// A store counts the calls for pauses, and lets a test make them fail or wait.
type store struct {
	*sqlstore.Store
	looks, swaps atomic.Int32
	afterLook    atomic.Pointer[func() error]
	afterSwap    atomic.Pointer[func() error]
}

func (s *store) Pauses(ctx context.Context, scope string) (driver.Pauses, error) {
	s.looks.Add(1)
	found, err := s.Store.Pauses(ctx, scope)
	if hook := s.afterLook.Load(); hook != nil {
		err = errors.Join(err, (*hook)())
	}
	return found, err
}

func (s *store) SwapPause(ctx context.Context, p driver.Pause, replaces string) (bool, error) {
	s.swaps.Add(1)
	swapped, err := s.Store.SwapPause(ctx, p, replaces)
	if hook := s.afterSwap.Load(); hook != nil {
		err = errors.Join(err, (*hook)())
	}
	return swapped, err
}

// A call is one run of the handler.
type call struct {
	id      string
	attempt int
	at      time.Duration // since the start of the test
}

// A world is a service with one queue, and the provider that its handler calls.
type world struct {
	t      *testing.T
	start  time.Time
	store  *store
	tables *sqlstore.Tables

	// A test may change these before it starts a process.
	cfg           runtime.Config
	queue         *wire.Queue
	settings      runtime.Settings
	transactional bool

	mu       sync.Mutex
	provider func(id string) error
	calls    []call
	done     []string // the ids of the calls that have succeeded
	alerts   []string
	letters  []string
	log      strings.Builder
}

// simulate runs a test in parallel with others, and in simulated time.
func simulate(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(t)) })
}

func newWorld(t *testing.T) *world {
	pool, err := sql.Open("sqlite", "file:/"+rand.Text()+"?vfs=memdb")
	ok(t, err)
	pool.SetMaxOpenConns(1)
	t.Cleanup(func() { ok(t, pool.Close()) })
	dialect := sqlstore.SQLite()
	dialect.SQL.Now = "simulated_now()"
	dialect.Queue.Poll = time.Second
	db, err := sqlstore.New(t.Context(), sqlstore.Database{
		Dialect:   dialect,
		Engine:    sqlitetest.Engine,
		Completer: completer.Interactive{Handler: handlertx.Dialect{Syntax: sqltext.SQLite}},
		Pool:      pool,
	}, nil)
	ok(t, err)

	w := &world{t: t, start: time.Now(), store: &store{Store: db}, provider: func(string) error { return nil }}
	w.tables, _ = sqlstore.TablesOf(db)
	w.queue = &wire.Queue{Name: "jobs", Retention: time.Hour, MaxMessageSize: 1000}
	w.settings = runtime.Settings{
		Backoff:      runtime.Backoff{Initial: time.Second, Factor: 1, Max: time.Second},
		Timeout:      time.Hour,
		MaxBatchSize: 10,
	}
	w.cfg = runtime.Config{
		Broker:  w.store,
		Store:   w.store,
		Workers: 1,
		Logger:  slog.New(slog.NewTextHandler(w, nil)),
		OnError: func(_ context.Context, err error) { w.add(&w.alerts, err.Error()) },
		OnDeadLetter: func(_ context.Context, d runtime.DeadLetter) error {
			w.add(&w.letters, fmt.Sprint(d.Key, " ", d.Reason))
			return nil
		},
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the log starts:\n%.4000s", w.log.String())
		}
	})
	return w
}

func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

func (w *world) add(list *[]string, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	*list = append(*list, text)
}

// read returns a sorted copy of one of the world's lists.
func (w *world) read(list *[]string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(slices.Values(*list))
}

// logged returns how often the log has a text.
func (w *world) logged(text string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Count(w.log.String(), text)
}

// takeCalls returns the calls of the handler since it was last called.
func (w *world) takeCalls() []call {
	w.mu.Lock()
	defer w.mu.Unlock()
	calls := w.calls
	w.calls = nil
	return calls
}

// takeIDs is like takeCalls, and returns the ids with spaces between them.
func (w *world) takeIDs() string {
	var ids []string
	for _, c := range w.takeCalls() {
		ids = append(ids, c.id)
	}
	return strings.Join(ids, " ")
}

// answer sets what the provider does from now on.
func (w *world) answer(provider func(id string) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.provider = provider
}

func always(err error) func(string) error { return func(string) error { return err } }

// after returns a provider that takes some time for each answer.
func after(d time.Duration, err error) func(string) error {
	return func(string) error {
		time.Sleep(d)
		return err
	}
}

// failBad is a provider that fails only for the ids that start with "bad".
func failBad(id string) error {
	if strings.HasPrefix(id, "bad") {
		return errDown
	}
	return nil
}

func (w *world) handle(_ context.Context, msg job, d runtime.Delivery) error {
	w.mu.Lock()
	w.calls = append(w.calls, call{msg.ID, d.Attempt, time.Since(w.start)})
	provider := w.provider
	w.mu.Unlock()
	err := provider(msg.ID)
	if err == nil {
		w.add(&w.done, msg.ID)
	}
	return err
}

func (w *world) consumer() runtime.Consumer {
	handler := runtime.External(jobMessage, w.handle)
	if w.transactional {
		handler = runtime.Transactional(jobMessage,
			func(ctx context.Context, _ runtime.Tx, msg job, d runtime.Delivery) error {
				return w.handle(ctx, msg, d)
			})
	}
	return runtime.NewConsumer(w.queue, w.settings, handler)
}

// run starts a process, which consumes the queue and any others until stop is called or the test ends.
func (w *world) run(others ...runtime.Consumer) (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	cfg, consumers := w.cfg, append(slices.Clone(others), w.consumer())
	var running sync.WaitGroup
	running.Go(func() {
		if err := runtime.Run(ctx, cfg, consumers...); err != nil {
			w.t.Error("Run:", err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	w.t.Cleanup(stop)
	synctest.Wait()
	return stop
}

func (w *world) runReplicas(n int) {
	for range n {
		w.run()
	}
}

// sleep lets time pass, and all that is due by then happen.
func sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) send(ids ...string) {
	w.t.Helper()
	var msgs []job
	for _, id := range ids {
		msgs = append(msgs, job{id})
	}
	ok(w.t, runtime.SendBatch(w.t.Context(), w.cfg, w.queue, jobMessage, msgs, nil))
	synctest.Wait()
}

// numbered returns n ids, in sorted order.
func numbered(prefix string, n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprintf("%s%04d", prefix, i))
	}
	return ids
}

func (w *world) pause() {
	w.t.Helper()
	_, err := w.tables.Pauses.Pause(w.t.Context(), "", w.queue.Name, "maintenance")
	ok(w.t, err)
}

func (w *world) lift(cause driver.PauseCause) {
	w.t.Helper()
	ended, err := w.tables.Pauses.End(w.t.Context(), "", w.queue.Name, cause)
	ok(w.t, err)
	equal(w.t, ended, true)
}

// wantPaused expects the causes of the pauses in the store, in sorted order.
func (w *world) wantPaused(want ...driver.PauseCause) {
	w.t.Helper()
	found, err := w.tables.Pauses.List(w.t.Context())
	ok(w.t, err)
	var got []driver.PauseCause
	for _, p := range found.Records {
		got = append(got, p.Cause)
	}
	equal(w.t, got, want)
}

// leased returns how many of the queue's messages a process holds, judging by the lease of a minute.
func (w *world) leased() (n int) {
	w.t.Helper()
	const query = "SELECT COUNT(*) FROM qgen_messages WHERE due_at - simulated_now() BETWEEN 30000 AND 80000"
	ok(w.t, w.store.Pool().GetContext(w.t.Context(), &n, query))
	return n
}

// push passes a batch to runtime.Process, and returns for each message how it was settled.
func (w *world) push(ids ...string) []string {
	w.t.Helper()
	var msgs []*driver.Message
	for _, id := range ids {
		body := []byte(`{"id":"` + id + `"}`)
		msgs = append(msgs, &driver.Message{ID: id, Body: body, Attempt: 1, FreeHandBack: true})
	}
	var settled []string
	ok(w.t, runtime.Process(w.t.Context(), w.cfg, w.consumer(), msgs, func(s driver.Settlement) {
		action := map[driver.Action]string{driver.Ack: "ack", driver.Retry: "retry", driver.HandBack: "wait"}[s.Action]
		w.add(&settled, fmt.Sprint(s.Message.ID, " ", action, " ", s.Delay))
	}))
	return w.read(&settled)
}

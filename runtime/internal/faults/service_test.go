package faults_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/jetstream"
	"github.com/qgen-go/qgen/runtime/mysql"
	"github.com/qgen-go/qgen/runtime/postgres"
	"github.com/qgen-go/qgen/runtime/sqlite"
	"github.com/qgen-go/qgen/runtime/wire"
)

var (
	ok        = storetest.OK
	equal     = storetest.Equal
	wantError = storetest.WantError

	errPlanned = errors.New("planned failure")
)

// maxWait is how long a test waits for an event before it fails. No passing test waits this long.
const maxWait = 3 * time.Minute

// An order is the message of these tests. Its ID is its key.
type order struct{ ID string }

var orderMessage = &wire.Message[order]{
	Name:   "Order",
	Key:    []wire.Path{{"id"}},
	Fields: func(m *order, c *wire.Codec) { wire.Required(c, "id", &m.ID, wire.String()) },
}

func queueNamed(name string) *wire.Queue {
	return &wire.Queue{Name: name, Retention: time.Hour, MaxMessageSize: 127_000}
}

// noRetries returns settings under which one lost attempt makes a dead letter.
func noRetries() runtime.Settings {
	return runtime.Settings{
		Timeout:      maxWait,
		MaxBatchSize: 10,
		Backoff:      runtime.Backoff{Initial: time.Millisecond, Factor: 1, Max: time.Millisecond},
	}
}

// withRetries returns settings with five retries and a long timeout.
func withRetries() runtime.Settings {
	settings := noRetries()
	settings.MaxRetries = 5
	settings.Timeout = time.Hour
	return settings
}

type (
	txHandler       = func(context.Context, runtime.Tx, order, runtime.Delivery) error
	externalHandler = func(context.Context, order, runtime.Delivery) error
)

func transactional(queue string, s runtime.Settings, handle txHandler) runtime.Consumer {
	return runtime.NewConsumer(queueNamed(queue), s, runtime.Transactional(orderMessage, handle))
}

func external(queue string, s runtime.Settings, handle externalHandler) runtime.Consumer {
	return runtime.NewConsumer(queueNamed(queue), s, runtime.External(orderMessage, handle))
}

// consumerAfter returns a consumer, external or transactional, whose handler calls first and then writes its effect.
func consumerAfter(first func(order), queue string, s runtime.Settings, isExternal bool) runtime.Consumer {
	if isExternal {
		return external(queue, s, func(ctx context.Context, msg order, d runtime.Delivery) error {
			first(msg)
			return commitEffect(ctx, msg, d)
		})
	}
	return transactional(queue, s, func(ctx context.Context, tx runtime.Tx, msg order, d runtime.Delivery) error {
		first(msg)
		return writeEffect(ctx, tx, msg, d)
	})
}

// writeEffect is a transactional handler that adds the order to the table "effects".
func writeEffect(ctx context.Context, tx runtime.Tx, msg order, _ runtime.Delivery) error {
	_, err := tx.ExecContext(ctx, tx.Rebind("INSERT INTO effects (label) VALUES (?)"), msg.ID)
	return err
}

// commitEffect is an external handler that adds the order to the table "effects", through Delivery.Commit.
func commitEffect(ctx context.Context, msg order, d runtime.Delivery) error {
	return d.Commit(ctx, func(tx runtime.Tx) error { return writeEffect(ctx, tx, msg, d) })
}

func openStore(ctx context.Context, kind, dsn string) (storetest.DB, error) {
	switch kind {
	case "postgres":
		return postgres.Open(ctx, dsn)
	case "mysql":
		return mysql.Open(ctx, dsn)
	}
	return sqlite.Open(ctx, dsn)
}

// emptyDSN returns the DSN of an empty database of the given kind.
func emptyDSN(t *testing.T, kind string) string {
	switch kind {
	case "postgres":
		return testserver.Postgres(t)
	case "mysql":
		return testserver.MySQL(t)
	}
	return filepath.Join(t.TempDir(), "test.db")
}

// onEach runs a test as a parallel subtest for each of the space-separated kinds. Some tests give a kind several
// traits with commas between them, as in "postgres,jetstream".
func onEach(t *testing.T, kinds string, test func(t *testing.T, kind string)) {
	t.Parallel()
	for kind := range strings.FieldsSeq(kinds) {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// A service is one process of an application, with its own connections.
type service struct {
	t   *testing.T
	db  storetest.DB
	cfg runtime.Config
	log *logBuffer
}

func newService(t *testing.T, kind, dsn string) *service {
	t.Helper()
	db, err := openStore(t.Context(), kind, dsn)
	ok(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return serviceOn(t, db)
}

// serviceOn returns a service on a store that is already open. It creates the table "effects" if that is missing.
func serviceOn(t *testing.T, db storetest.DB) *service {
	s := &service{t: t, db: db, log: new(logBuffer)}
	if s.count("effects") < 0 {
		s.exec("CREATE TABLE effects (label VARCHAR(100) NOT NULL)")
	}
	s.cfg = runtime.Config{Broker: db, Store: db, Logger: slog.New(slog.NewTextHandler(s.log, nil))}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the log starts:\n%.3000s", s.log.text())
		}
	})
	return s
}

// useJetStream makes JetStream the service's broker.
func (s *service) useJetStream() {
	url, prefix := testserver.NATS(s.t)
	withPrefix := func(queue string) string { return prefix + queue }
	broker, err := jetstream.Open(s.t.Context(), url, jetstream.WithQueueNames(withPrefix))
	ok(s.t, err)
	s.t.Cleanup(func() { ok(s.t, broker.Close()) })
	s.cfg.Broker = broker
}

// run consumes until the returned function is called, or the test ends.
func (s *service) run(consumers ...runtime.Consumer) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	cfg := s.cfg
	running.Go(func() {
		if err := runtime.Run(ctx, cfg, consumers...); err != nil {
			s.t.Error("Run:", err)
		}
	})

	stop = func() {
		cancel()
		running.Wait()
	}

	s.t.Cleanup(stop)
	return stop
}

func (s *service) send(queue string, ids ...string) {
	s.t.Helper()
	ok(s.t, sendVia(s.t.Context(), s.cfg, queue, ids...))
}

// sendInTx sends in a transaction of the application's own.
func (s *service) sendInTx(queue string, ids ...string) {
	s.t.Helper()
	tx, err := s.db.Pool().BeginTx(s.t.Context(), nil)
	ok(s.t, err)
	ok(s.t, sendVia(s.t.Context(), s.cfg.Sender(tx), queue, ids...))
	ok(s.t, tx.Commit())
}

func sendVia(ctx context.Context, sender runtime.Sender, queue string, ids ...string) error {
	var msgs []order
	for _, id := range ids {
		msgs = append(msgs, order{id})
	}
	return runtime.SendBatch(ctx, sender, queueNamed(queue), orderMessage, msgs, nil)
}

func numbered(prefix string, n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprint(prefix, i))
	}
	return ids
}

func (s *service) exec(statements ...string) {
	s.t.Helper()
	for _, statement := range statements {
		_, err := s.db.Pool().ExecContext(s.t.Context(), statement)
		ok(s.t, err)
	}
}

// count returns the number of rows in a table, or -1 if the query fails. The name may be followed by a WHERE clause.
func (s *service) count(from string) int {
	n := -1
	_ = s.db.Pool().GetContext(s.t.Context(), &n, "SELECT COUNT(*) FROM "+from)
	return n
}

func (s *service) awaitCount(from string, want int) {
	s.t.Helper()
	var got int
	problem := func() string { return fmt.Sprintf("%s has %d rows, and not %d", from, got, want) }
	eventually(s.t, problem, func() bool {
		got = s.count(from)
		return got == want
	})
}

func (s *service) awaitLog(text string) {
	s.t.Helper()
	problem := func() string { return "the log lacks " + text }
	eventually(s.t, problem, func() bool { return strings.Contains(s.log.text(), text) })
}

// wantNoDeadLetters expects that the store has no dead letter.
func (s *service) wantNoDeadLetters() {
	s.t.Helper()
	equal(s.t, s.deadLetters(), []string(nil))
}

// deadLetters returns the key and the reason of each dead letter.
func (s *service) deadLetters() (letters []string) {
	s.t.Helper()
	var rows []struct {
		Key    string `db:"idempotency_key"`
		Reason string
	}
	const query = "SELECT idempotency_key, reason FROM qgen_dead_letters ORDER BY 1"
	ok(s.t, s.db.Pool().SelectContext(s.t.Context(), &rows, query))
	for _, row := range rows {
		letters = append(letters, row.Key+" "+row.Reason)
	}
	return letters
}

// eventually polls a condition that has no event, such as a row in a table. If it gives up, it fails the test with
// the text that problem returns.
func eventually(t *testing.T, problem func() string, holds func() bool) {
	t.Helper()
	tick := time.Tick(20 * time.Millisecond)
	deadline := time.Now().Add(maxWait)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatal(problem())
		}
		<-tick
	}
}

func await[T any](t *testing.T, events <-chan T) (event T) {
	t.Helper()
	select {
	case event = <-events:
	case <-time.After(maxWait):
		t.Fatal("an event did not come")
	}
	return event
}

// gate returns a channel for handlers to block on, and a function that closes it. The end of the test closes it too.
func gate(t *testing.T) (<-chan struct{}, func()) {
	ctx, open := context.WithCancel(t.Context())
	return ctx.Done(), open
}

// A logBuffer collects a log. It is safe for concurrent use.
type logBuffer struct {
	mu    sync.Mutex
	lines strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lines.Write(p)
}

func (b *logBuffer) text() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lines.String()
}

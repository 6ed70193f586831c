// Package queuetest tests handlers under the real runtime, with no server and no waiting.
//
//	q := queuetest.New(t)
//	q.Consume(shop.NewPaymentsConsumer(shop.Payments{}))
//	err := shop.NewPaymentsProducer(q).SendChargeRequested(ctx, msg)
//	results := q.Advance(time.Hour)
//
// Messages wait in memory, on a clock that only the test moves. Claims, dead letters and each
// handler's transaction are in a real database. [Crash] tests a handler with a crash at each point
// of a delivery.
//
// Topics, headers and order_by work as they do in production. So do delays, cancel, schedules, snoozes, throttles,
// breakers and pauses, on the test's clock. A batch handler gets the messages that are due together.
//
// A handler's timeout runs on the real clock. The settings rate_limit, max_concurrency and keep_claims
// have no effect.
package queuetest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

// Queues is a broker and a store for one test, and the sender of its producers and publishers. Its methods end
// the test if they fail. Only Send, SendAll, Cancel and Now may be called from other goroutines.
type Queues struct {
	// DB is the database of each handler's transaction. Create the application's tables in it.
	DB *sqlx.DB

	t         testing.TB
	config    runtime.Config
	store     *clockedStore
	tables    *sqlstore.Tables
	admin     *admin.Client
	broker    *broker
	consumers map[string]runtime.Consumer // by the name of the queue

	clockIsInUse  bool             // whether the store may hold a time from the test's clock
	cancellable   map[string]int64 // the row in the outbox of each message that can be cancelled, by the message's id
	lastDelivered *message
	underCrash    bool  // whether Crash has taken over from its setup function
	fault         fault // what Crash injects once for each message; otherwise empty
	hasBatched    bool  // whether several messages have been delivered at once to a batch handler
	oneByOne      bool  // whether Crash keeps that from happening

	// The hooks fill these in.
	deadLetters []runtime.DeadLetter
	groups      []runtime.DeadLetterGroup
	mu          sync.Mutex // guards reports, as two deliveries can run at once
	reports     []error
}

// sqliteSettings are the settings of a test's database. Commits are not synced, for speed. The busy_timeout is
// short, as a handler that writes outside its transaction waits that long for its own lock.
const sqliteSettings = "?_txlock=immediate&_time_format=sqlite&_pragma=busy_timeout(2000)" +
	"&_pragma=journal_mode(wal)&_pragma=synchronous(off)&_pragma=foreign_keys(on)"

// New returns empty queues on an SQLite database of their own.
func New(t testing.TB) *Queues {
	t.Helper()
	pool, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "queuetest.db")+sqliteSettings)
	check(t, err)
	t.Cleanup(func() { check(t, pool.Close()) })

	db, err := sqlite.New(t.Context(), pool)
	check(t, err)
	return On(t, db)
}

// A Store is a database from package sqlite, postgres or mysql.
type Store interface {
	driver.Store
	Pool() *sqlx.DB
}

// On returns empty queues on db, for handlers whose SQL needs that kind of database. They have a
// scope of their own, so that no other test's claims count.
func On(t testing.TB, db Store) *Queues {
	t.Helper()
	tables, ok := sqlstore.TablesOf(db)
	if !ok {
		t.Fatalf("queuetest: a %T is not one of qgen's SQL stores", db)
	}

	client, err := admin.New(db)
	check(t, err)

	q := &Queues{DB: db.Pool(), t: t, tables: tables, admin: client, broker: newBroker()}
	q.consumers = map[string]runtime.Consumer{}
	q.store = newClockedStore(db, tables, q.Now)
	q.config = runtime.Config{
		Broker: q.broker,
		Store:  db,
		Scope:  "queuetest-" + rand.Text(),
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	q.addHooks()
	t.Cleanup(tables.Messages.SetOutboxClock(q.config.Scope, q.Now))
	return q
}

// addHooks has the runtime tell q of all that would alert a person.
func (q *Queues) addHooks() {
	q.config.OnDeadLetter = func(_ context.Context, d runtime.DeadLetter) error {
		q.deadLetters = append(q.deadLetters, d)
		return nil
	}
	q.config.OnError = func(_ context.Context, err error) {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.reports = append(q.reports, err)
	}
	if q.store.CheckTallies() == nil {
		q.config.OnDeadLetterGroup = func(_ context.Context, g runtime.DeadLetterGroup) error {
			q.groups = append(q.groups, g)
			return nil
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal("queuetest:", err)
	}
}

// Consume adds consumers. The messages of other queues stay where they are, for [Sent].
func (q *Queues) Consume(consumers ...runtime.Consumer) {
	q.t.Helper()
	for _, c := range consumers {
		// Processing no messages checks the consumer, and tells the broker if its queue has order_by.
		check(q.t, runtime.Process(q.t.Context(), q.config, c, nil, nil))
		q.consumers[c.Describe(q.config).Queue.Name] = c
	}
}

// Use adds middleware around the handlers of all consumers, as [runtime.Config.Middleware] does.
func (q *Queues) Use(middleware ...runtime.Middleware) {
	q.config.Middleware = append(q.config.Middleware, middleware...)
}

// Send implements [runtime.Sender].
func (q *Queues) Send(ctx context.Context, queue driver.Queue, batch []driver.Outgoing) error {
	if slices.ContainsFunc(batch, func(m driver.Outgoing) bool { return m.CancelKey != "" }) {
		return q.SendAll(ctx, []driver.Batch{{Queue: queue, Messages: batch}})
	}
	return q.broker.Send(ctx, queue, batch)
}

// SendAll implements [driver.AtomicSender]. The messages go through the store's outbox, so that they keep their order
// with those that transactions send.
func (q *Queues) SendAll(ctx context.Context, batches []driver.Batch) error {
	return q.tables.Order.Send(ctx, q.route(), batches)
}

// Cancel implements [driver.Canceller].
func (q *Queues) Cancel(ctx context.Context, queue driver.Queue, key string) (removed bool, err error) {
	return q.tables.Messages.Cancel(ctx, q.route(), queue, key)
}

// KeepsLongDelays implements [driver.DelayKeeper].
func (*Queues) KeepsLongDelays() {}

// KeepsHeaders implements [driver.HeaderKeeper].
func (*Queues) KeepsHeaders() {}

// Config is for code under test that sends through a [runtime.Config] or its Sender.
// It cannot be passed to [runtime.Run].
func (q *Queues) Config() runtime.Config { return q.config }

// Sent returns each message that has been sent to a queue, by the test or by a transaction that
// committed, as encoding/json decodes it. For a queue with several messages, T can be [json.RawMessage].
// What is published to a topic is sent to each subscriber that takes it. A message that has been cancelled is left out.
//
// It ends the test if no such queue exists. For a queue without a consumer or a message, it runs
// `go list` once to find the generated code of the test, and reads the names there.
func Sent[T any](q *Queues, queue string) (msgs []T) {
	q.t.Helper()
	for _, m := range q.sentTo(queue) {
		var msg T
		check(q.t, json.Unmarshal(m.Body, &msg))
		msgs = append(msgs, msg)
	}
	return msgs
}

// SentHeader returns the value of a header for each message that [Sent] returns, or "" where it has none.
func (q *Queues) SentHeader(queue, name string) (values []string) {
	q.t.Helper()
	for _, m := range q.sentTo(queue) {
		values = append(values, m.Header[strings.ToLower(name)])
	}
	return values
}

func (q *Queues) sentTo(queue string) []driver.Message {
	q.t.Helper()
	q.relay()
	msgs := q.broker.sentTo(queue)
	if len(msgs) == 0 {
		q.checkExists(queue)
	}
	return msgs
}

// Count returns the number that a query selects from DB.
func (q *Queues) Count(query string, args ...any) (n int) {
	q.t.Helper()
	check(q.t, q.DB.GetContext(q.t.Context(), &n, query, args...))
	return n
}

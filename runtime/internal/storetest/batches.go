package storetest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/wire"
)

// Batches tests what batch handlers and large groups need from an SQL database. The database must be empty, and must
// enforce foreign keys.
func Batches(t *testing.T, db DB) {
	db.Pool().MustExec("CREATE TABLE effects (queue VARCHAR(40) NOT NULL, id BIGINT NOT NULL)")
	for _, test := range []struct {
		queue string
		run   func(*batchTest)
	}{
		{"thousand-in-a-call", func(b *batchTest) { b.thousand() }},
		{"thousand-in-a-group", func(b *batchTest) { b.settings.GroupCommit = true; b.thousand() }},
		{"thousand-entities", func(b *batchTest) { b.queue.NewestWins = newestByID; b.thousand() }},
		{"ignored-error", (*batchTest).ignoredError},
		{"plain-read", (*batchTest).plainRead},
		{"session-statement", (*batchTest).sessionStatement},
		{"deferred-constraint", (*batchTest).deferredConstraint},
		{"slow-statement", (*batchTest).slowStatement},
		{"deadlock", (*batchTest).deadlock},
	} {
		t.Run(test.queue, func(t *testing.T) {
			test.run(&batchTest{
				t:     t,
				db:    db,
				queue: &wire.Queue{Name: test.queue, Retention: time.Hour, MaxMessageSize: 1000},
				settings: runtime.Settings{
					MaxRetries:   1,
					Backoff:      runtime.Backoff{Initial: time.Millisecond, Factor: 1, Max: time.Millisecond},
					Timeout:      time.Minute,
					MaxBatchSize: driver.MaxBulkCount,
				},
				workers: 1,
			})
		})
	}
}

// An item is the message of a [batchTest].
type item struct{ ID int64 }

var (
	itemMessage = &wire.Message[item]{
		Name:   "Item",
		Key:    []wire.Path{{"id"}},
		Fields: func(m *item, c *wire.Codec) { wire.Required(c, "id", &m.ID, wire.Int64()) },
	}
	newestByID = &wire.NewestWins{By: []wire.Scalar{wire.ScalarAt(wire.Int64(), "id")}, Version: wire.Path{"id"}}

	errPlanned = errors.New("planned failure")
)

// A batchTest runs one queue. It is also the queue's [driver.Observer].
type batchTest struct {
	t        *testing.T
	db       DB
	queue    *wire.Queue
	settings runtime.Settings
	workers  int

	begun    atomic.Int32 // deliveries
	acked    atomic.Int32
	failures sync.Map // has a text such as "3 retry" for each delivery that was not done
}

// An itemCall is one call of the handler, after it has written the effects of its messages.
type itemCall struct {
	ctx      context.Context
	tx       runtime.Tx
	attempts map[int64]int // by id
}

func (c itemCall) exec(statement string) error {
	_, err := c.tx.ExecContext(c.ctx, statement)
	return err
}

// failsOnce returns an error if the call holds the first attempt of the message with the given id.
func (c itemCall) failsOnce(id int64) error {
	if c.attempts[id] == 1 {
		return errPlanned
	}
	return nil
}

// thousand runs the largest batch, which needs the longest statements.
func (b *batchTest) thousand() {
	var firstCall, firstFailure sync.Once
	b.drain(driver.MaxBulkCount, func(c itemCall) error {
		firstCall.Do(func() {
			fetched := int(b.begun.Load())
			if fetched != driver.MaxBulkCount || !b.settings.GroupCommit && len(c.attempts) != fetched {
				b.t.Errorf("the first call has %d of %d fetched messages", len(c.attempts), fetched)
			}
		})
		if c.attempts[3] == 1 && len(c.attempts) < driver.MaxBulkCount {
			// A shared transaction starts no call after 250 ms, so this one must give up nearly all its claims.
			firstFailure.Do(func() { time.Sleep(260 * time.Millisecond) })
		}
		if c.attempts[500] > 0 {
			return runtime.Permanent(errPlanned)
		}
		return errors.Join(c.failsOnce(3), c.failsOnce(4), c.failsOnce(700), c.failsOnce(999))
	})
	b.wantFailures("3 retry", "4 retry", "500 dead_letter", "700 retry", "999 retry")
	b.wantEffects(driver.MaxBulkCount, 500)
}

// ignoredError has a handler that goes on after a statement has failed. Only PostgreSQL has ended the work by then.
func (b *batchTest) ignoredError() {
	b.drain(8, func(c itemCall) error {
		if c.attempts[5] == 1 {
			_ = c.exec("INSERT INTO nowhere VALUES (1)")
		}
		return nil
	})
	if b.isOn("pgx") {
		b.wantFailures("5 retry")
	} else {
		b.wantFailures()
	}
	b.wantEffects(8)
}

// plainRead has a handler whose read cannot share a transaction on MySQL at repeatable read, which is its default.
func (b *batchTest) plainRead() {
	b.drain(8, func(c itemCall) error {
		var n int
		err := c.tx.GetContext(c.ctx, &n, c.tx.Rebind("SELECT COUNT(*) FROM effects WHERE queue = ?"), b.queue.Name)
		return errors.Join(err, c.failsOnce(5))
	})
	b.wantFailures("5 retry")
	b.wantEffects(8)
}

// sessionStatement has a handler whose statement outlasts a rollback to a savepoint, or could keep the store from
// finding its tables. On MySQL, it calls a procedure, which needs a protected transaction.
func (b *batchTest) sessionStatement() {
	statement := "CREATE TEMPORARY TABLE IF NOT EXISTS scratch (n INTEGER)"
	switch {
	case b.isOn("pgx"):
		statement = "SET LOCAL search_path = pg_catalog"
	case b.isOn("mysql"):
		b.db.Pool().MustExec("CREATE PROCEDURE note() INSERT INTO effects VALUES ('notes', 0)")
		statement = "CALL note()"
	}

	b.drain(8, func(c itemCall) error { return errors.Join(c.exec(statement), c.failsOnce(5)) })
	b.wantFailures("5 retry")
	b.wantEffects(8)
}

// deferredConstraint has one message that fails the commit of any transaction that holds it.
func (b *batchTest) deferredConstraint() {
	if b.isOn("mysql") {
		b.t.Skip("not applicable: MySQL defers no constraint")
	}
	b.db.Pool().MustExec("CREATE TABLE parents (id INTEGER PRIMARY KEY)")
	b.db.Pool().MustExec("CREATE TABLE children (parent INTEGER REFERENCES parents DEFERRABLE INITIALLY DEFERRED)")

	var sizes []int
	b.drain(8, func(c itemCall) error {
		sizes = append(sizes, len(c.attempts))
		if c.attempts[5] == 1 {
			return c.exec("INSERT INTO children VALUES (1)")
		}
		return nil
	})
	b.wantFailures("5 retry")
	b.wantEffects(8)
	Equal(b.t, sizes, []int{8, 4, 4, 2, 2, 1, 1, 1})
}

// slowStatement has a call whose timeout interrupts a statement. That ends the transaction, or even the connection.
func (b *batchTest) slowStatement() {
	statement := "UPDATE effects SET id = (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) " +
		"SELECT MAX(i) FROM n)"
	switch {
	case b.isOn("pgx"):
		statement = "SELECT pg_sleep(1)"
	case b.isOn("mysql"):
		statement = "SELECT SLEEP(1)"
	}

	b.settings.Timeout = 300 * time.Millisecond
	b.settings.MaxRetries = 100 // A busy machine may let other calls time out too.
	b.drain(4, func(c itemCall) error {
		if len(c.attempts) > 1 {
			return errors.Join(c.exec(statement), c.ctx.Err())
		}
		return nil
	})
	b.wantEffects(4)
}

// deadlock has two calls that update two rows in opposite orders.
func (b *batchTest) deadlock() {
	if _, single := b.db.(driver.SingleWriter); single {
		b.t.Skip("not applicable: the store is a driver.SingleWriter")
	}
	b.db.Pool().MustExec("CREATE TABLE accounts (id INTEGER PRIMARY KEY, n INTEGER NOT NULL)")
	b.db.Pool().MustExec("INSERT INTO accounts VALUES (0, 0), (1, 0)")
	credit := func(c itemCall, id int32) error {
		return c.exec(fmt.Sprint("UPDATE accounts SET n = n + 1 WHERE id = ", id))
	}

	b.settings.MaxBatchSize = 4
	b.workers = 2
	var calls, deadlocks atomic.Int32
	var holding sync.WaitGroup
	holding.Add(2)
	b.drain(8, func(c itemCall) error {
		call := calls.Add(1)
		if call > 2 {
			return nil
		}
		err := credit(c, call%2)
		holding.Done()
		holding.Wait()
		err = errors.Join(err, credit(c, 1-call%2))
		if err != nil {
			deadlocks.Add(1)
		}
		return err
	})
	Equal(b.t, deadlocks.Load(), int32(1))
	b.wantFailures()
	b.wantEffects(8)
}

func (b *batchTest) isOn(driverName string) bool { return b.db.Pool().DriverName() == driverName }

// drain sends the ids from 0 to count-1, and consumes them. Each call writes its effects, and then goes to then.
func (b *batchTest) drain(count int, then func(itemCall) error) {
	items := make([]item, count)
	for i := range items {
		items[i].ID = int64(i)
	}
	OK(b.t, runtime.SendBatch(b.t.Context(), b.db, b.queue, itemMessage, items, nil))

	cfg := runtime.Config{
		Broker:   b.db,
		Store:    b.db,
		Workers:  b.workers,
		Observer: b,
		Logger:   slog.New(slog.NewTextHandler(b.t.Output(), nil)),
	}
	ctx, stop := context.WithCancel(b.t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := runtime.Run(ctx, cfg, runtime.NewConsumer(b.queue, b.settings, b.handler(then))); err != nil {
			b.t.Errorf("Run: %v", err)
		}
	})
	Eventually(b.t, "each message is acked", func() bool { return int(b.acked.Load()) >= count || b.t.Failed() })
}

func (b *batchTest) handler(then func(itemCall) error) runtime.Handler {
	handle := func(ctx context.Context, tx runtime.Tx, msgs []item, ds []runtime.Delivery) error {
		c := itemCall{ctx: ctx, tx: tx, attempts: map[int64]int{}}
		var args []any
		for i, msg := range msgs {
			c.attempts[msg.ID] = ds[i].Attempt
			args = append(args, b.queue.Name, msg.ID)
		}
		insert := "INSERT INTO effects VALUES (?, ?)" + strings.Repeat(", (?, ?)", len(msgs)-1)
		if _, err := tx.ExecContext(ctx, tx.Rebind(insert), args...); err != nil {
			return err
		}
		return then(c)
	}
	if !b.settings.GroupCommit {
		return runtime.TransactionalBatch(itemMessage, handle)
	}
	return runtime.Transactional(itemMessage,
		func(ctx context.Context, tx runtime.Tx, msg item, d runtime.Delivery) error {
			return handle(ctx, tx, []item{msg}, []runtime.Delivery{d})
		})
}

func (*batchTest) Send(ctx context.Context, _ driver.Queue, _ []driver.Outgoing) (context.Context, func(error)) {
	return ctx, func(error) {}
}

func (b *batchTest) Deliver(
	ctx context.Context, q driver.Queue, _ *driver.Message,
) (context.Context, func(driver.Result)) {
	b.begun.Add(1)
	return ctx, func(r driver.Result) {
		if r.Outcome != driver.OutcomeDone {
			b.failures.Store(fmt.Sprint(strings.TrimPrefix(r.Key, q.Name+":"), " ", r.Outcome), nil)
		}
		if r.Outcome != driver.OutcomeRetry && r.Outcome != driver.OutcomeHandedBack {
			b.acked.Add(1)
		}
	}
}

// wantFailures expects exactly these deliveries to have ended without an effect.
func (b *batchTest) wantFailures(want ...string) {
	b.t.Helper()
	var got []string
	for failure := range maps.Collect(b.failures.Range) {
		got = append(got, failure.(string))
	}
	slices.Sort(got)
	Equal(b.t, got, want)
}

// wantEffects expects one effect and one claim for each id below count, but for the ids in missing.
func (b *batchTest) wantEffects(count int64, missing ...int64) {
	b.t.Helper()
	var got, want []int64
	for id := range count {
		if !slices.Contains(missing, id) {
			want = append(want, id)
		}
	}
	pool := b.db.Pool()
	OK(b.t, pool.Select(&got, pool.Rebind("SELECT id FROM effects WHERE queue = ? ORDER BY id"), b.queue.Name))
	Equal(b.t, got, want)

	var claims int
	const countClaims = "SELECT COUNT(*) FROM qgen_processed_messages WHERE queue = ?"
	OK(b.t, pool.Get(&claims, pool.Rebind(countClaims), b.queue.Name))
	Equal(b.t, claims, len(want))
}

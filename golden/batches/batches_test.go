package batches

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open returns a database with the table effects, which has no unique index, so that a doubled write would show.
func open(t *testing.T) *sqlite.DB {
	db, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "test.db"))
	ok(t, err)
	t.Cleanup(func() { ok(t, db.Close()) })
	_, err = db.Pool().ExecContext(t.Context(), "CREATE TABLE effects (id INTEGER, name TEXT)")
	ok(t, err)
	return db
}

// drain runs a consumer until its queue is empty.
func drain(t *testing.T, db *sqlite.DB, queue string, consumer runtime.Consumer) {
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	cfg := runtime.Config{Broker: db, Store: db, Logger: slog.New(slog.DiscardHandler)}
	go func() { done <- runtime.Run(ctx, cfg, consumer) }()
	defer func() {
		stop()
		ok(t, <-done)
	}()

	deadline := time.Now().Add(time.Minute)
	for count(t, db, "qgen_messages WHERE instr(lane, ?) > 0", queue) > 0 {
		if time.Now().After(deadline) {
			t.Fatal("the queue did not drain")
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func count(t *testing.T, db *sqlite.DB, from string, args ...any) (n int) {
	t.Helper()
	ok(t, db.Pool().GetContext(t.Context(), &n, "SELECT COUNT(*) FROM "+from, args...))
	return n
}

// A recorder writes a row for each message, and remembers whether any call had several.
type recorder struct{ gotSeveral atomic.Bool }

func (r *recorder) write(ctx context.Context, tx runtime.Tx, callSize int, id int64, name string) error {
	if callSize > 1 {
		r.gotSeveral.Store(true)
	}
	_, err := tx.ExecContext(ctx, "INSERT INTO effects VALUES (?, ?)", id, name)
	return err
}

// HandlePageViewedBatch fails for the path /bad, after it has written that view.
func (r *recorder) HandlePageViewedBatch(
	ctx context.Context, tx runtime.Tx, msgs []PageViewed, ds []runtime.Delivery,
) error {
	for i, msg := range msgs {
		if err := r.write(ctx, tx, len(msgs), msg.ViewID, ds[i].Key); err != nil {
			return err
		}
		if msg.Path == "/bad" {
			return runtime.Permanent(errors.New("no such page"))
		}
	}
	return nil
}

func (r *recorder) HandleDepositedBatch(
	ctx context.Context, tx runtime.Tx, msgs []Deposited, _ []runtime.Delivery,
) (err error) {
	for _, msg := range msgs {
		err = errors.Join(err, r.write(ctx, tx, len(msgs), msg.Entry, msg.Account+" in"))
	}
	return err
}

func (r *recorder) HandleWithdrawnBatch(
	ctx context.Context, tx runtime.Tx, msgs []Withdrawn, _ []runtime.Delivery,
) (err error) {
	for _, msg := range msgs {
		err = errors.Join(err, r.write(ctx, tx, len(msgs), msg.Entry, msg.Account+" out"))
	}
	return err
}

func TestEachGoodMessageOfABatchHasItsEffectOnce(t *testing.T) {
	const total = 300
	views := make([]PageViewed, total)
	for i := range views {
		views[i] = PageViewed{ViewID: int64(i), Path: "/"}
	}
	views[7].Path = "/bad"
	db := open(t)
	ok(t, NewViewsProducer(db).SendPageViewedBatch(t.Context(), slices.Concat(views, views[20:50])))

	var handler recorder
	drain(t, db, "views", NewViewsConsumer(&handler))

	rows := count(t, db, "effects")
	right := count(t, db, "(SELECT DISTINCT id FROM effects WHERE id <> 7 AND name = 'views:' || id)")
	if rows != total-1 || right != total-1 {
		t.Errorf("%d rows, and %d good messages with their own keys; want %d of each", rows, right, total-1)
	}
	if letters := count(t, db, "qgen_dead_letters"); letters != 1 {
		t.Errorf("%d dead letters, want 1", letters)
	}
	if !handler.gotSeveral.Load() {
		t.Error("each call had only one message")
	}
}

func TestASubscriberGetsEachTagInItsOwnMethodAndInOrder(t *testing.T) {
	db := open(t)
	entries := NewEntriesPublisher(db)
	accounts := []string{"a", "b", "c"}
	for i, account := range accounts {
		first := int64(10 * i)
		ok(t, entries.PublishDeposited(t.Context(), Deposited{Entry: first, Account: account}))
		ok(t, entries.PublishWithdrawn(t.Context(), Withdrawn{Entry: first + 1, Account: account}))
		ok(t, entries.PublishDeposited(t.Context(), Deposited{Entry: first + 2, Account: account}))
	}

	var handler recorder
	drain(t, db, "ledger", NewLedgerConsumer(&handler))

	var got []string
	const query = "SELECT id || ' ' || name FROM effects ORDER BY substr(name, 1, 1), rowid"
	ok(t, db.Pool().SelectContext(t.Context(), &got, query))
	const want = "[0 a in 1 a out 2 a in 10 b in 11 b out 12 b in 20 c in 21 c out 22 c in]"
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

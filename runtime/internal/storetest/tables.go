// Package storetest holds what the tests of qgen's own adapters share beyond package drivertest: tests
// of migrations, outages and batches, benchmarks, and a few helpers for assertions.
package storetest

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/acceptance/payments"
	"github.com/qgen-go/qgen/runtime/internal/sqlstore"
)

// A DB is what each SQL adapter opens.
type DB interface {
	driver.Broker
	driver.Store
	Pool() *sqlx.DB
	Close() error
}

// An Adapter is an SQL adapter under test.
type Adapter[T DB] struct {
	Empty   func(testing.TB) (dsn string) // creates an empty database
	Open    func(context.Context, string, ...sqlstore.Option) (T, error)
	Connect func(dsn string) (*sql.DB, error) // bypasses the adapter, and accepts scripts
	Schema  string                            // what the adapter's function Schema returns
}

// MustOpen opens a database, and closes it at the end of the test.
func (a Adapter[T]) MustOpen(t testing.TB, dsn string, opts ...sqlstore.Option) T {
	t.Helper()
	db, err := a.Open(t.Context(), dsn, opts...)
	OK(t, err)
	t.Cleanup(func() { OK(t, db.Close()) })
	return db
}

func (a Adapter[T]) runScript(t *testing.T, dsn, script string) {
	t.Helper()
	pool, err := a.Connect(dsn)
	OK(t, err)
	defer func() { _ = pool.Close() }()
	_, err = pool.ExecContext(t.Context(), script)
	OK(t, err)
}

// Tables tests migrations, and that the database of each released version still works.
func Tables[T DB](t *testing.T, a Adapter[T]) {
	t.Run("16 callers open an empty database at once", func(t *testing.T) {
		dsn := a.Empty(t)
		var wg sync.WaitGroup
		for range 16 {
			wg.Go(func() {
				db, err := a.Open(t.Context(), dsn)
				if err == nil {
					err = db.Close()
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
	})

	t.Run("the application's own migrations, and other versions", func(t *testing.T) {
		dsn := a.Empty(t)
		_, err := a.Open(t.Context(), dsn, sqlstore.WithoutMigrations())
		WantError(t, err, "apply the SQL that Schema returns")
		a.runScript(t, dsn, a.Schema+a.Schema)
		a.MustOpen(t, dsn, sqlstore.WithoutMigrations())
		a.runScript(t, dsn, "INSERT INTO qgen_migrations VALUES (98, 1, 0)")
		a.MustOpen(t, dsn) // A rollback to this program still works.
		a.runScript(t, dsn, "INSERT INTO qgen_migrations VALUES (99, 99, 0)")
		_, err = a.Open(t.Context(), dsn)
		WantError(t, err, "upgrade github.com/qgen-go/qgen")
	})

	fixtures, _ := filepath.Glob("testdata/version*.sql") // It fails only for an invalid pattern.
	if len(fixtures) == 0 {
		t.Error("testdata has no dump of a released version")
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			dsn := a.Empty(t)
			dump, err := os.ReadFile(fixture)
			OK(t, err)
			a.runScript(t, dsn, string(dump))
			consumeFixture(t, a.MustOpen(t, dsn))
		})
	}
}

// A Handler handles payments with a function.
type Handler func(context.Context, runtime.Tx, payments.ChargeRequested, runtime.Delivery) error

// HandleChargeRequested calls h.
func (h Handler) HandleChargeRequested(
	ctx context.Context, tx runtime.Tx, msg payments.ChargeRequested, d runtime.Delivery,
) error {
	return h(ctx, tx, msg, d)
}

// consumeFixture consumes the messages in the dump of a released version. Each dump holds the done claim
// of order 1, a duplicate of that order, a conflict with it, order 2 under an expired lease, and a dead
// letter whose alert is due.
func consumeFixture(t *testing.T, db DB) {
	want := []string{`conflict {"order_id":1,"amount":2}`, "invalid poison", "payments:2 leased"}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()

	var mu sync.Mutex
	var events []string
	record := func(event string) {
		mu.Lock()
		defer mu.Unlock()
		events = append(events, event)
		if len(events) == len(want) {
			stop()
		}
	}
	handle := func(_ context.Context, _ runtime.Tx, _ payments.ChargeRequested, d runtime.Delivery) error {
		record(d.Key + " " + d.ID)
		return nil
	}
	cfg := runtime.Config{Broker: db, Store: db, Workers: 1}
	cfg.OnDeadLetter = func(_ context.Context, d runtime.DeadLetter) error {
		record(string(d.Reason) + " " + string(d.Body))
		return nil
	}
	OK(t, runtime.Run(ctx, cfg, payments.NewPaymentsConsumer(Handler(handle))))

	slices.Sort(events)
	Equal(t, events, want)
}

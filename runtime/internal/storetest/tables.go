// Package storetest holds the tests that qgen's own adapters share beyond package drivertest:
// those of their tables, and of their servers.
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
	Empty   func(testing.TB) (dsn string)
	Open    func(context.Context, string, ...sqlstore.Option) (T, error)
	Connect func(dsn string) (*sql.DB, error) // without the adapter, for scripts of several statements
	Schema  string
}

// MustOpen opens a database until the end of the test.
func (a Adapter[T]) MustOpen(t testing.TB, dsn string, opts ...sqlstore.Option) T {
	t.Helper()
	db, err := a.Open(t.Context(), dsn, opts...)
	OK(t, err)
	t.Cleanup(func() { OK(t, db.Close()) })
	return db
}

func (a Adapter[T]) script(t *testing.T, dsn, script string) {
	t.Helper()
	pool, err := a.Connect(dsn)
	OK(t, err)
	defer func() { _ = pool.Close() }()
	_, err = pool.ExecContext(t.Context(), script)
	OK(t, err)
}

// Tables tests migrations, and that the database of each released version still works.
func Tables[T DB](t *testing.T, a Adapter[T]) {
	t.Run("16 open an empty database at once", func(t *testing.T) {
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
		a.script(t, dsn, a.Schema+a.Schema)
		a.MustOpen(t, dsn, sqlstore.WithoutMigrations())
		a.script(t, dsn, "INSERT INTO qgen_migrations VALUES (98, 1, 0)")
		a.MustOpen(t, dsn) // a rollback to this program still works
		a.script(t, dsn, "INSERT INTO qgen_migrations VALUES (99, 99, 0)")
		_, err = a.Open(t.Context(), dsn)
		WantError(t, err, "upgrade github.com/qgen-go/qgen")
	})

	fixtures, _ := filepath.Glob("testdata/version*.sql") // the pattern is valid
	if len(fixtures) == 0 {
		t.Error("testdata has no dump of a released version")
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			dsn := a.Empty(t)
			dump, err := os.ReadFile(fixture)
			OK(t, err)
			a.script(t, dsn, string(dump))
			resume(t, a.MustOpen(t, dsn))
		})
	}
}

// A Handler handles payments with a function.
type Handler func(context.Context, runtime.Tx, payments.ChargeRequested, runtime.Delivery) error

// HandleChargeRequested calls h.
func (h Handler) HandleChargeRequested(ctx context.Context, tx runtime.Tx, msg payments.ChargeRequested, d runtime.Delivery) error {
	return h(ctx, tx, msg, d)
}

// resume consumes a fixture. Each holds the done claim of order 1, a duplicate of it, a conflict
// with it, order 2 under a lapsed lease, and a dead letter whose alert is due.
func resume(t *testing.T, db DB) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var mu sync.Mutex
	var events []string
	note := func(event string) error {
		mu.Lock()
		defer mu.Unlock()
		if events = append(events, event); len(events) == 3 {
			stop()
		}
		return nil
	}
	OK(t, runtime.Run(ctx, runtime.Config{
		Broker: db, Store: db, Workers: 1,
		OnDeadLetter: func(_ context.Context, d runtime.DeadLetter) error {
			return note(string(d.Reason) + " " + string(d.Body))
		},
	}, payments.NewPaymentsConsumer(Handler(func(_ context.Context, _ runtime.Tx, _ payments.ChargeRequested, d runtime.Delivery) error {
		return note(d.Key + " " + d.ID)
	}))))
	slices.Sort(events)
	if want := []string{`conflict {"order_id":1,"amount":2}`, "invalid poison", "payments:2 leased"}; !slices.Equal(events, want) {
		t.Errorf("got %q, want %q", events, want)
	}
}

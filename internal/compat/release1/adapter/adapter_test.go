package adapter_test

import (
	"path/filepath"
	"testing"

	"github.com/qgen-go/qgen/internal/compat/release1/adapter"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/drivertest"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

func create(t *testing.T) *adapter.DB {
	db, err := adapter.Create(t.Context(), filepath.Join(t.TempDir(), "adapter.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Pool.Close() })
	return db
}

// The broker is a database of its own, so that the store's outbox is used too.
func TestConformance(t *testing.T) {
	t.Parallel()
	drivertest.Run(t, func(t *testing.T) drivertest.Pair {
		store := create(t)
		return drivertest.Pair{Broker: create(t), Store: store, SQL: store.Pool}
	})
}

func TestConformanceWithTodaysStore(t *testing.T) {
	t.Parallel()
	drivertest.Run(t, func(t *testing.T) drivertest.Pair {
		store, err := sqlite.Open(t.Context(), ":memory:")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = store.Close() })
		return drivertest.Pair{Broker: create(t), Store: store, SQL: store.Pool()}
	})
}

func TestHasNoLaterInterface(t *testing.T) {
	switch any(create(t)).(type) {
	case driver.Attacher, driver.AttemptLog, driver.Checker, driver.Identified, driver.SharedOutbox:
		t.Error("the adapter has an interface that the release did not declare; remove it")
	}
}

package adapter_test

import (
	"path/filepath"
	"testing"

	"github.com/qgen-go/qgen/examples/adapter"
	"github.com/qgen-go/qgen/runtime/drivertest"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

func TestConformance(t *testing.T) {
	drivertest.Run(t, func(t *testing.T) drivertest.Pair {
		store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if err := store.Close(); err != nil {
				t.Error(err)
			}
		})
		return drivertest.Pair{Broker: new(adapter.Broker), Store: store, SQL: store.Pool()}
	})
}
